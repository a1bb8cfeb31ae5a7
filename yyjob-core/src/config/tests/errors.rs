//! Invalid configs produce an error with the line, the offending value and the fix.

use std::time::Duration;

use super::*;

/// Each case is: the text to replace in `sample`, its replacement, the expected error line, and a
/// substring of the expected message. No message may contain the secret `hunter2`.
#[track_caller]
pub(super) fn assert_errors(sample: &str, cases: &[(&str, &str, usize, &str)]) {
    for &(from, to, line, expected) in cases {
        for line_ending in ["\n", "\r\n"] {
            let xml = replace_first(sample, from, to).replace('\n', line_ending);
            let error = load_bytes(xml.as_bytes()).expect_err(to).to_string();
            assert!(error.starts_with(&format!("jobs.xml:{line}: ")), "{to}: {error}");
            assert!(error.contains(expected), "{to}: {error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn reports_step_policy_and_deadline_errors() {
    assert_errors(PLAIN, &[
        ("<lockTime>", "<retryJitter>0.2</retryJitter><lockTime>", 5, "expected a whole percentage, such as 20%"),
        ("<lockTime>", "<retryJitter>101%</retryJitter><lockTime>", 5, "expected 0% to 100%"),
        ("<lockTime>", "<deadline>0s</deadline><lockTime>", 5, "deadline `0s` is out of range"),
        ("<lockTime>", r#"<childJob module="m" job="j" on="failed, closd"/><lockTime>"#, 5, "did you mean `closed`?"),
        ("<lockTime>", r#"<childJob module="m" job="j" on="running"/><lockTime>"#, 5, "has the state `running`"),
        ("<stepOrder>1<", "<lockTime>0s</lockTime><stepOrder>1<", 9, "lockTime `0s` is out of range"),
        ("<stepOrder>1<", "<retryJitter>200%</retryJitter><stepOrder>1<", 9, "expected 0% to 100%"),
    ]);
}

#[test]
#[rustfmt::skip]
fn reports_give_up_envelope_and_compensate_errors() {
    const HANDLER: &str = "<stepProcessBean>reserveStock</stepProcessBean>";
    assert_errors(PLAIN, &[
        (HANDLER, r#"<command giveUpOn="3, 0">true</command>"#, 8, "giveUpOn `0` is not a failure status"),
        (HANDLER, r#"<http url="http://localhost/" giveUpOn="200"/>"#, 8, "expected 300 to 599"),
        (HANDLER, r#"<http url="http://localhost/" giveUpOn="4xx"/>"#, 8, "from 300 to 599"),
        (HANDLER, r#"<http url="http://localhost/" body="envelop"/>"#, 8, "did you mean `envelope`?"),
        (HANDLER, r#"<http url="http://localhost/" body="envelope" method="GET"/>"#, 8, "a GET request has no body"),
        ("<stepOrder>1<", "<compensate/><stepOrder>1<", 9, "compensate requires one of `command`, `http`"),
        ("<stepOrder>1<", "<compensate><command/></compensate><stepOrder>1<", 9, "`command` is empty"),
        ("<stepOrder>1<", r#"<compensateBean>b</compensateBean><compensate command="true"/><stepOrder>1<"#, 9, "mutually exclusive"),
    ]);
}

#[test]
#[rustfmt::skip]
fn reports_markup_errors() {
    assert_errors(PLAIN, &[
        ("<lockTime>", "<lokTime>", 5, "`lokTime` in jobConfig; did you mean `lockTime`?"),
        (" jobWorkerSize", "\n\n job-worker-size", 5, "did you mean `jobWorkerSize`?"),
        ("<yyJobProject>", "<beans>", 1, "expected `yyJobProject`"),
        ("</lockTime>", "", 6, "close the <lockTime> on line 5"),
        ("</lockTime>", "</locktime>", 5, "expected </lockTime>"),
        ("</jobConfig>", "", 21, "the <jobConfig> on line 4"),
        ("</yyJobProject>", "", 1, "add </yyJobProject>"),
        ("</yyJobProject>", "</yyJobProject></a>", 32, "`</a>` has no matching start tag"),
        ("</yyJobProject>", "</yyJobProject><yyJobProject/>", 32, "already set on line 1"),
        ("minutes. -->", "minutes.", 2, "comment not closed"),
        ("\"checkout\"", "checkout", 4, "name=\"value\""),
        ("\"checkout\"", "“checkout”", 4, "straight quotes"),
        ("下单\">", "下单\" lockTime=\"1\">", 5, "`lockTime` is already set on line 4"),
        ("下单\">", "下单\" schedule=\"1\">", 4, "write it as an element"),
        ("下单\">", "下单\">\n\noops", 6, "unexpected text `oops`"),
        ("下单", "R&D", 4, "&amp;"),
        (">15<", ">&minutes;<", 5, "custom entities are not expanded"),
    ]);
    assert_errors(EXTENDED, &[
        ("echo alive", "a && b", 50, "CDATA"),
        ("echo alive", "sort <in >out", 50, "CDATA"),
        ("UTF-8", "UTF-9", 1, "unknown encoding `UTF-9`"),
    ]);
}

#[test]
#[rustfmt::skip]
fn reports_module_and_step_errors() {
    assert_errors(PLAIN, &[
        ("\"members\"", "\"orders\"", 23, "moduleCode `orders` is already used on line 3"),
        ("\"charge\"", "\"reserve\"", 15, "stepCode `reserve` is already used on line 7"),
        (" jobName=\"下单\"", "", 4, "missing `jobName`"),
        ("\"checkout\"", "\"check out\"", 4, "`check out` must not contain ' '"),
        ("\"checkout\"", "\"a/b\"", 4, "must not contain '/'"),
        ("checkout", &"订".repeat(65), 4, "limit of 64"),
        ("reserveStock", &"b".repeat(256), 8, "limit of 255"),
        ("reserveStock", "&lt;command> a/b/c", 8, "must not contain ' '"),
        ("reserveStock", " ", 8, "stepProcessBean is empty"),
        ("Size=\"4\"", "Size=\"0\"", 3, "jobWorkerSize `0` is out of range"),
        ("Size=\"4\"", "Size=\"four\"", 3, "`four` is invalid"),
        (">15<", ">0<", 5, "lockTime `0s` is out of range"),
        (">15<", ">999999999<", 5, "100 years"),
        (">10<", ">2<", 17, "`notify` and step `charge` both have stepOrder `2`"),
        ("<stepOrder>10</stepOrder>", "", 11, "`notify` has no stepOrder"),
        ("<stepOrder>1<", "<command>ls</command><stepOrder>1<", 9, "mutually exclusive"),
        ("<stepProcessBean>chargeCard</stepProcessBean>", "", 15, "requires one of"),
        ("</moduleConfig>", "<jobConfig jobCode='a' jobName='A'/></moduleConfig>", 21, "no steps"),
    ]);
}

#[test]
#[rustfmt::skip]
fn reports_policy_and_schedule_errors() {
    assert_errors(EXTENDED, &[
        ("\"30s\"", "\"99ms\"", 2, "expected 100ms to"),
        ("\"90d\"", "\"90\"", 2, "retention `90` is not a duration"),
        ("retention=", "consoleUrl='example.com' retention=", 2, "https://host"),
        ("\"compensate\"", "\"Compensate\"", 9, "did you mean `compensate`?"),
        ("\"40\"", "\"0\"", 9, "maxConcurrency `0`"),
        ("maxConcurrency=\"40", "maxConcurrencyPerGroup=\"0", 9, "maxConcurrencyPerGroup `0`"),
        ("rateLimit=\"100/1s", "rateLimitPerGroup=\"100/0s", 9, "rateLimitPerGroup period"),
        ("100/1s", "100", 9, "has no period"),
        ("100/1s", "100/0s", 9, "rateLimit period"),
        ("maxConcurrency", "shards", 9, "route=\"broadcast\""),
        ("10s, 1m", "10s 1m", 11, "separate delays with commas"),
        ("job=\"receipt\"", "job=\"reciept\"", 12, "did you mean `receipt`?"),
        ("receipt\">", "receipt\"><childJob module='orders' job='checkout'/>", 27,
            "orders/checkout → reports/receipt → orders/checkout"),
        ("\"false\"", "\"no\"", 18, "expected one of `true`, `false`"),
        (" zone=\"Asia/Shanghai\"", "", 36, "requires a time zone"),
        ("Shanghai", "Shanghi", 36, "did you mean `Asia/Shanghai`?"),
        ("Asia/Shanghai", "GMT+8", 36, "IANA"),
        ("? * MON-FRI", "30 2 ?", 36, "can never fire"),
        ("every=\"30s\"", "every='1d' zone='UTC'", 47, "no effect"),
        ("every=\"30s\"", "every='0'", 47, "out of range"),
        ("<schedule every", "<schedule every='1s'/>\n<schedule every", 48, "unique `name`"),
        ("false}", "False}", 47, "not valid JSON"),
        ("shell=\"sh\"", "shell=\"zsh\"", 39, "shell `zsh` is unknown"),
        ("echo alive", "\n", 50, "`command` is empty"),
    ]);
}

#[test]
#[rustfmt::skip]
fn reports_secret_errors_without_the_value() {
    assert_errors(EXTENDED, &[
        ("${env:SMTP_URL}", "https://a:hunter2@host", 3, "smtps://host"),
        ("ops@example.com", "hunter2", 3, "`to` is not an email address"),
        ("${env:PUSHPLUS_TOKEN}", "${hunter2}", 4, "expected `${env:NAME}`"),
        ("module=\"orders\"", "module=\"order\"", 4, "did you mean `orders`?"),
        ("job=\"checkout\"", "job=\"ping\"", 4, "job `ping` is not defined in the config"),
        ("\"dingtalk\"", "\"slack\"", 5, "`secret` has no effect"),
        ("\"dingtalk\"", "\"dingtak\"", 5, "did you mean `dingtalk`?"),
        ("${env:ALARM_URL}", "https://host/?a=1&hunter2;", 6, "&amp;"),
        (" url=\"${env:ALARM_URL}\"/>", ">https://host/hunter2</alarm>", 6, "unexpected text"),
        (" url=\"${env:ALARM_URL}\"", "", 6, "missing `url`"),
        ("${env:MAIL_SERVICE_URL}", "host/hunter2", 30, "`url` is not a valid URL"),
        ("SERVICE_URL}\"/>", "X}\"><header name='A: hunter2' value='b'/></http>", 30, "header name"),
        ("SERVICE_URL}\"/>", "X}\"><header name='A' value='hunter2&#10;b'/></http>", 30, "line break"),
    ]);
}

#[test]
fn builder_errors_report_the_rust_source_location() {
    let check_job = |job| Config::new().module(ModuleConfig::new("m").job(job)).check();
    let (job, line) = (JobConfig::new("j").step("a b"), line!() as usize);
    let error = check_job(job).unwrap_err();
    assert_eq!((error.file(), error.line()), (Some(file!()), Some(line)));

    let job = JobConfig::new("j").step("a");
    check_job(job.clone()).unwrap();
    assert!(check_job(job.clone().lock_time(Duration::MAX)).is_err());
    assert!(check_job(job.clone().retry_ladder([Duration::MAX])).is_err());
    assert!(check_job(job.follow_up("m", "j")).is_err());
}

#[test]
fn size_limit_is_exact() {
    let mut xml = PLAIN.to_owned() + &" ".repeat((8 << 20) - PLAIN.len());
    load_bytes(xml.as_bytes()).unwrap();
    xml.push(' ');
    assert!(load_bytes(xml.as_bytes()).unwrap_err().to_string().contains("8 MiB"));
    assert!(Config::from_xml(&xml).unwrap_err().to_string().contains("8 MiB"));
}

#[test]
fn large_invalid_inputs_produce_short_errors() {
    let cycle = replace_first(&build_follow_up_chain(5000), r#"job="j4999""#, r#"job="j0""#);
    let nested = "<yyJobProject>".to_owned() + &"<moduleConfig>".repeat(500_000);
    let long_name = format!("<{}>", "a".repeat(1 << 20));
    let sections = " ".repeat(1 << 20) + &"<![CDATA[]]>".repeat(100_000);
    let many_sections = format!("<yyJobProject><zone>x{sections}x</zone></yyJobProject>");
    for xml in [cycle, nested, long_name, many_sections] {
        assert!(Config::from_xml(&xml).unwrap_err().to_string().len() < 600);
    }
}

#[test]
fn mutated_inputs_load_or_produce_a_short_error_with_a_valid_line() {
    let fragments: Vec<_> =
        "<|>|</|/>|&|&#0;|\"|'|=|<!--|<![CDATA[|]]>|<?|<!DOCTYPE [|\n|订|${|-|:|\
                          99999999999999999999|<?xml encoding='GBK'?>|\u{FEFF}|\0"
            .split('|')
            .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut loaded_count = 0;
    for _ in 0..4000 {
        let sample = [PLAIN, EXTENDED, ""][rng.usize(..3)].as_bytes();
        let mut bytes = sample.to_vec();
        for _ in 0..rng.usize(1..4) {
            let fragment = match rng.u8(..3) {
                0 => fragments[rng.usize(..fragments.len())].into(),
                1 => (0..rng.usize(..9)).map(|_| rng.u8(..)).collect(),
                _ => sample[rng.usize(..=sample.len())..]
                    .iter()
                    .take(40)
                    .copied()
                    .collect::<Vec<_>>(),
            };
            let start = rng.usize(..=bytes.len());
            let end = bytes.len().min(start + rng.usize(..4));
            bytes.splice(start..end, fragment);
        }
        let Err(error) = load_bytes(&bytes) else {
            loaded_count += 1;
            continue;
        };
        let line_count = bytes.split(|&byte| byte == b'\n').count();
        assert!(error.line().is_none_or(|line| (1..=line_count).contains(&line)), "{error}");
        assert!(error.to_string().len() < 600, "{error}");
    }
    assert!(loaded_count > 10, "too few mutations reached the validator");
}
