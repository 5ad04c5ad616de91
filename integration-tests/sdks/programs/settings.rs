use resmon_sdk::testing::{Test, json};
use resmon_sdk::{Result, Stack, inputs};

fn program(stack: &Stack) -> Result {
    let login = stack.resource("random_password", "password", inputs! {}).get("result");
    let (token, vpc) = (stack.secret_config("token")?, stack.outputs_of("net").get("vpc"));
    let name = format!("{}-{}", stack.project(), stack.name());
    let db = stack.resource("aws_db", "db", inputs! { login, token, vpc, name });
    stack.export("login", db.get("login"));
    Ok(())
}

#[test]
fn every_setting_reaches_the_program() -> Result {
    let test =
        || Test::of("shop", "prod").secret_config("token", "t").stack("net", json!({"vpc": 7}));
    let deployment = test().secret_fake("password", json!({"result": "p"})).run(program)?;
    let db = deployment.resource("db");
    assert_eq!(db.inputs, json!({"login": "p", "token": "t", "vpc": 7, "name": "shop-prod"}));
    assert_eq!(db.secret_inputs, ["login", "token"]);
    assert_eq!(deployment.secret_outputs, ["login"]);
    let error = |test: Test| test.run(program).unwrap_err().to_string();
    assert!(error(test()).contains("add `result` to the fakes"));
    assert!(error(test().fake("db", json!(1))).contains("must be a map"));
    Ok(())
}
