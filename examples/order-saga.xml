<?xml version="1.0" encoding="UTF-8"?>
<!--
  An order saga with no Rust code. doc/external-steps.md tells how to run it.

  Files in the directory `effects` stand for the records of other services. Each is named by its
  step's idempotency key, so a repeated attempt has no second effect, and the undo can find it.
-->
<yyJobProject>
    <moduleConfig moduleCode="shop" moduleName="Shop">
        <jobConfig jobCode="order" jobName="Place an order" onFailure="compensate"
                   deadline="15m" lockTime="30s" retryLadder="1s, 10s, 1m" retryJitter="20%">
            <childJob job="apologize" on="compensated"/>
            <jobStepConfigs>
                <jobStepConfig stepCode="reserve" stepName="Reserve the stock">
                    <command>
                        mkdir -p effects
                        touch "effects/$YYJOB_IDEMPOTENCY_KEY.reservation"
                    </command>
                    <compensate>
                        <command>rm -f "effects/$YYJOB_FORWARD_IDEMPOTENCY_KEY.reservation"</command>
                    </compensate>
                </jobStepConfig>

                <parallel>
                    <jobStepConfig stepCode="fraud" stepName="Check for fraud">
                        <command shell="python"><![CDATA[
                            import json, os, sys
                            order = json.load(sys.stdin)
                            with open(os.environ["YYJOB_OUTPUT_FILE"], "w") as file:
                                json.dump({"suspicious": order["cents"] > 100_000}, file)
                        ]]></command>
                    </jobStepConfig>
                    <branch>
                        <jobStepConfig stepCode="quote" stepName="Quote shipping" unless="/payload/digital">
                            <command>echo '{"cents": 450}' > "$YYJOB_OUTPUT_FILE"</command>
                        </jobStepConfig>
                        <jobStepConfig stepCode="book" stepName="Book a courier" unless="/payload/digital">
                            <command>touch "effects/$YYJOB_IDEMPOTENCY_KEY.booking"</command>
                            <compensate>
                                <command>rm -f "effects/$YYJOB_FORWARD_IDEMPOTENCY_KEY.booking"</command>
                            </compensate>
                        </jobStepConfig>
                    </branch>
                </parallel>

                <jobStepConfig stepCode="review" stepName="Flag for review" when="/outputs/fraud/suspicious">
                    <command>touch "effects/$YYJOB_IDEMPOTENCY_KEY.review"</command>
                </jobStepConfig>

                <jobStepConfig stepCode="charge" stepName="Charge the card" skippable="false">
                    <!-- Status 3 is a refusal, which a retry would not change. -->
                    <command shell="python" giveUpOn="3"><![CDATA[
                        import json, os, sys
                        from pathlib import Path
                        order = json.load(sys.stdin)
                        outputs = json.loads(Path(os.environ["YYJOB_OUTPUTS_FILE"]).read_text())
                        if order["card"] != "valid":
                            print("the card was declined")
                            sys.exit(3)
                        shipping_cents = outputs["quote"]["cents"] if "quote" in outputs else 0
                        receipt = json.dumps({"cents": order["cents"] + shipping_cents})
                        Path("effects", os.environ["YYJOB_IDEMPOTENCY_KEY"] + ".charge").write_text(receipt)
                        Path(os.environ["YYJOB_OUTPUT_FILE"]).write_text(receipt)
                    ]]></command>
                    <compensate>
                        <command>rm -f "effects/$YYJOB_FORWARD_IDEMPOTENCY_KEY.charge"</command>
                    </compensate>
                </jobStepConfig>

                <jobStepConfig stepCode="deliver" stepName="Deliver the order">
                    <command>touch "effects/$YYJOB_IDEMPOTENCY_KEY.delivery"</command>
                </jobStepConfig>
            </jobStepConfigs>
        </jobConfig>

        <jobConfig jobCode="apologize" jobName="Tell the customer">
            <jobStepConfigs>
                <jobStepConfig stepCode="mail" stepName="Send a mail">
                    <command>
                        mkdir -p effects
                        touch "effects/$YYJOB_IDEMPOTENCY_KEY.apology"
                    </command>
                </jobStepConfig>
            </jobStepConfigs>
        </jobConfig>
    </moduleConfig>
</yyJobProject>
