//! The order of parallel groups, and the errors in groups and conditions.

use super::{errors::assert_errors, *};

const SAMPLE: &str = r#"<yyJobProject><moduleConfig moduleCode="m" moduleName="M">
<jobConfig jobCode="j" jobName="J"><jobStepConfigs>
  <jobStepConfig stepCode="ship" stepName="S" stepProcessBean="ship" stepOrder="3"
                 when="/outputs/fraud/ok"/>
  <parallel stepOrder="2">
    <jobStepConfig stepCode="fraud" stepName="S" stepProcessBean="fraud"/>
    <branch>
      <jobStepConfig stepCode="address" stepName="S" stepProcessBean="address"/>
      <jobStepConfig stepCode="quote" stepName="S" stepProcessBean="quote" unless="/outputs/address"/>
    </branch>
  </parallel>
  <jobStepConfig stepCode="reserve" stepName="S" stepProcessBean="reserve" stepOrder="1"/>
</jobStepConfigs></jobConfig></moduleConfig></yyJobProject>"#;

#[test]
fn xml_and_code_give_the_same_steps() {
    let build_step = |code| StepConfig::from(code).title("S");
    let branch = [build_step("address"), build_step("quote").unless("/outputs/address")];
    let job = JobConfig::new("j")
        .step(build_step("reserve"))
        .parallel(ParallelConfig::new().step(build_step("fraud")).branch(branch))
        .step(build_step("ship").when("/outputs/fraud/ok"));
    let from_code = Config::new().module(ModuleConfig::new("m").job(job)).check().unwrap();

    let steps = &from_code.modules[0].job_types[0].steps;
    assert_eq!(steps, &resolve_xml(SAMPLE).modules[0].job_types[0].steps);
    let branches = steps.iter().map(|step| step.parallel.map(|position| position.branch));
    assert_eq!(Vec::from_iter(branches), [None, Some(0), Some(1), Some(1), None]);
}

#[test]
#[rustfmt::skip]
fn reports_structure_and_pointer_errors() {
    let build_member = |index| format!(r#"<jobStepConfig stepCode="s{index}" stepName="S" stepProcessBean="b"/>"#);
    let many_members = (0..63).map(build_member).collect::<String>() + "<branch>";
    assert_errors(SAMPLE, &[
        ("<branch>", "<parallel/><branch>", 7, "`parallel` belongs in jobStepConfigs"),
        ("<branch>", "<branch><branch/>", 7, "`branch` belongs in parallel"),
        ("<branch>", "<branch/><branch>", 7, "the branch has no steps"),
        ("<branch>", &many_members, 5, "member count 65 exceeds the limit of 64"),
        ("</parallel>", "</parallel><parallel stepOrder='9'/>", 11, "has no members"),
        (r#" stepOrder="2""#, "", 5, "a parallel group has no stepOrder"),
        (r#"stepCode="quote""#, r#"stepCode="ship""#, 9, "already used on line 3"),
        ("/outputs/fraud/ok", "outputs.fraud", 4, "is not a JSON Pointer"),
        ("/outputs/fraud/ok", "/payload/a~b", 4, "invalid escape"),
        ("/outputs/fraud/ok", "/outputs/frod/ok", 4, "expected one of `reserve`"),
        ("/outputs/fraud/ok", "/outputs/ship", 4, "does not end before this step starts"),
        ("/outputs/address", "/outputs/fraud", 9, "does not end before this step starts"),
    ]);
}
