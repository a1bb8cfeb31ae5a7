//! The console, mounted in actix-web.

use actix_web::{
    App,
    http::{StatusCode, header},
    test::{TestRequest, call_service, init_service, read_body, read_body_json},
};
use serde_json::{Value, json};
use yyjob_console::{Access, Console};
use yyjob_core::{
    Config, Engine, Outcome, State,
    config::{JobConfig, ModuleConfig},
    testing::IN_MEMORY,
};

#[test]
fn actix_serves_sign_in_pages_and_api() -> Result<(), Box<dyn std::error::Error>> {
    actix_web::rt::System::new().block_on(async {
        let config = Config::new()
            .module(ModuleConfig::new("shop").job(JobConfig::new("order").step("pay")));
        let engine = Engine::builder(IN_MEMORY).config(config);
        let engine = engine
            .step_fn("pay", |ctx| async move { Outcome::output(&ctx.wait_for::<u32>("已付 款")?) });
        let engine = engine.start().await?;
        let access = Access::token("a long secret");
        let link = access.sign_in_link("/ops/yyJob");
        let console = Console::new(engine.client(), access).actix();
        let app = init_service(App::new().service(console.scope("/ops/yyJob"))).await;
        let build_post = |path: &str, body: Value| {
            TestRequest::post().uri(&format!("/ops/yyJob/api/{path}")).set_json(body)
        };
        let bearer = (header::AUTHORIZATION, "Bearer a long secret");
        let order = json!({"module": "shop", "job": "order", "key": "order-42"});

        let rejected = call_service(&app, build_post("jobs", order.clone()).to_request()).await;
        assert_eq!(rejected.status(), StatusCode::UNAUTHORIZED);
        let created = call_service(
            &app,
            build_post("jobs", order).insert_header(bearer.clone()).to_request(),
        )
        .await;
        assert_eq!(created.status(), StatusCode::CREATED);
        let created: Value = read_body_json(created).await;
        let id = created["id"].as_str().ok_or("no id")?;
        let signal =
            build_post(&format!("jobs/{id}/signals/%E5%B7%B2%E4%BB%98%20%E6%AC%BE"), json!(7));
        assert!(
            call_service(&app, signal.insert_header(bearer).to_request())
                .await
                .status()
                .is_success()
        );
        assert_eq!(
            engine.client().wait(id.parse::<yyjob_core::JobId>()?).await?.state,
            State::Succeeded
        );

        let signed_in = call_service(&app, TestRequest::get().uri(&link).to_request()).await;
        let cookie = signed_in.headers().get(header::SET_COOKIE).ok_or("no cookie")?.to_str()?;
        let cookie = cookie.split(';').next().ok_or("an empty cookie")?;
        let build_get = |path| {
            TestRequest::get().uri(path).insert_header((header::COOKIE, cookie)).to_request()
        };
        let list = read_body(
            call_service(&app, build_get("/ops/yyJob/console/jobListPage?state=succeeded")).await,
        )
        .await;
        assert!(str::from_utf8(&list)?.contains("order-42"));
        for index_path in ["/ops/yyJob", "/ops/yyJob/"] {
            assert_eq!(call_service(&app, build_get(index_path)).await.status(), StatusCode::OK);
        }
        Ok(())
    })
}
