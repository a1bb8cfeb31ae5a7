<!-- The test raises no alarm, so nothing connects to these reserved addresses. -->
<yyJobProject>
    <alarm type="email" url="smtp://jobs@alarms.invalid:2525" from="jobs@example.com" to="ops@example.com"/>
    <alarm type="pushplus" url="http://alarms.invalid/pushplus" token="test-token" topic="ops"/>
    <alarm type="dingtalk" url="http://alarms.invalid/dingtalk" secret="test-secret"/>
    <alarm type="feishu" url="http://alarms.invalid/feishu" secret="test-secret"/>
    <alarm type="wecom" url="http://alarms.invalid/wecom"/>
    <alarm type="slack" url="http://alarms.invalid/slack"/>
    <alarm type="webhook" url="http://user:password@alarms.invalid/webhook"/>
</yyJobProject>
