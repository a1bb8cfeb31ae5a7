<yyJobProject>
    <moduleConfig moduleCode="shop" moduleName="Shop" jobWorkerSize="4">
        <jobConfig jobCode="order" jobName="Order" retryLadder="0, 100ms, 100ms, 500ms, 1s, 1s, 5s">
            <jobStepConfigs>
                <jobStepConfig stepCode="reserve" stepName="Reserve" stepProcessBean="reserve"/>
                <jobStepConfig stepCode="collect" stepName="Collect" stepProcessBean="collect"/>
                <jobStepConfig stepCode="split" stepName="Split" stepProcessBean="split"/>
                <jobStepConfig stepCode="confirm" stepName="Confirm" stepProcessBean="confirm"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="parcel" jobName="Parcel" retryLadder="0, 100ms, 100ms, 500ms, 1s, 1s, 5s" route="consistentHash">
            <jobStepConfigs>
                <jobStepConfig stepCode="pack" stepName="Pack" stepProcessBean="pack"/>
                <jobStepConfig stepCode="send" stepName="Send" stepProcessBean="send"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="transfer" jobName="Transfer" retryLadder="0, 100ms, 100ms, 500ms, 1s, 1s, 5s">
            <jobStepConfigs>
                <jobStepConfig stepCode="debit" stepName="Debit" stepProcessBean="debit"/>
                <jobStepConfig stepCode="credit" stepName="Credit" stepProcessBean="credit"/>
            </jobStepConfigs>
        </jobConfig>
    </moduleConfig>
</yyJobProject>
