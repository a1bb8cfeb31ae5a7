<yyJobProject nodeTimeout="30s" zone="Asia/Shanghai">
    <moduleConfig moduleCode="orders" moduleName="Orders" jobWorkerSize="16">
        <jobConfig jobCode="checkout" jobName="Checkout" retryLadder="0, 0, 1d">
            <jobStepConfigs>
                <jobStepConfig stepCode="reserve" stepName="Reserve" stepProcessBean="reserve" compensateBean="release"/>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge" compensateBean="refund"/>
                <jobStepConfig stepCode="ship" stepName="Ship" stepProcessBean="ship" skippable="false"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="parcel" jobName="Parcel" retryLadder="1d">
            <jobStepConfigs>
                <jobStepConfig stepCode="reserve" stepName="Reserve" stepProcessBean="reserve" compensateBean="release"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="invoice" jobName="Invoice">
            <childJob job="parcel"/>
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="payout" jobName="Payout" onFailure="compensate" retryLadder="none">
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge" compensateBean="refund"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="exclusive" jobName="Exclusive" takeover="lockTime" maxConcurrency="1">
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="throttled" jobName="Throttled" rateLimit="1/1d">
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="short" jobName="Short" lockTime="1s" retryLadder="1d">
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="routed" jobName="Routed" route="consistentHash">
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="reindex" jobName="Reindex" route="broadcast" shards="2">
            <jobStepConfigs>
                <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="charge"/>
            </jobStepConfigs>
        </jobConfig>
    </moduleConfig>
    <moduleConfig moduleCode="reports" moduleName="Reports" jobWorkerSize="4">
        <jobConfig jobCode="hourly" jobName="Hourly">
            <schedule every="1h"/>
            <jobStepConfigs>
                <jobStepConfig stepCode="render" stepName="Render" stepProcessBean="render"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="nightly" jobName="Nightly">
            <schedule name="nightly" cron="0 30 9 * * ?" misfire="skip" overlap="allow" payload='{"render": ["giveUp"]}'/>
            <jobStepConfigs>
                <jobStepConfig stepCode="render" stepName="Render" stepProcessBean="render"/>
            </jobStepConfigs>
        </jobConfig>
        <jobConfig jobCode="sales" jobName="Sales">
            <jobStepConfigs>
                <jobStepConfig stepCode="render" stepName="Render" stepProcessBean="render"/>
            </jobStepConfigs>
        </jobConfig>
    </moduleConfig>
    <moduleConfig moduleCode="archive" moduleName="Archive" jobWorkerSize="1">
        <jobConfig jobCode="compress" jobName="Compress">
            <jobStepConfigs>
                <jobStepConfig stepCode="render" stepName="Render" stepProcessBean="render"/>
            </jobStepConfigs>
        </jobConfig>
    </moduleConfig>
    <moduleConfig moduleCode="exports" moduleName="Exports" jobWorkerSize="1">
        <jobConfig jobCode="upload" jobName="Upload">
            <jobStepConfigs>
                <jobStepConfig stepCode="render" stepName="Render" stepProcessBean="render"/>
            </jobStepConfigs>
        </jobConfig>
    </moduleConfig>
</yyJobProject>
