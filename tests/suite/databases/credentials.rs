//! The credentials callback on MySQL and PostgreSQL.

use std::{convert::Infallible, sync::Arc};

use parking_lot::Mutex;
use yyjob_core::{Client, Credentials, Database, Error, Outcome};

use crate::support::{
    account::{Account, build_anonymous_url},
    *,
};

// A pooler checks passwords itself.
conformance!([mysql, mariadb, postgres_direct] new_connections_use_rotated_password);
conformance!([mysql, mariadb, postgres] access_token_is_password_of_url_user);
conformance!([sqlite] credentials_callback_is_rejected_for_sqlite);

async fn new_connections_use_rotated_password(db: TestDb) {
    let account = Account::create(&db).await;
    let credentials = Arc::new(Mutex::new(Credentials::password(&account.user, &account.password)));
    let shared = credentials.clone();
    let database = Database::from(build_anonymous_url(&db))
        .credentials(move || std::future::ready(Ok::<_, Infallible>(shared.lock().clone())));
    let fixture = Fixture::new(&db);
    let (test_db, user) = (db.clone(), account.user.clone());
    // Rotates the password just before the pool for steps opens its first connection.
    fixture.stub_async("a", move |ctx| {
        let (db, user, credentials) = (test_db.clone(), user.clone(), credentials.clone());
        async move {
            let password = format!("Pw_{}", fastrand::u64(..));
            let clause =
                if db.kind == DatabaseKind::Postgres { "PASSWORD" } else { "IDENTIFIED BY" };
            db.execute(&format!("ALTER USER {user} {clause} '{password}'")).await;
            *credentials.lock() = Credentials::password(user, password);
            ctx.transaction().await?;
            Outcome::done()
        }
    });
    let config = build_shop_config(1, [build_chain("order", &["a"]).retry_ladder([])]);
    let engine = fixture.build_engine_on(database, config).start().await.unwrap();
    let client = engine.client();

    let id = submit_job(&client, "order", 1).await;
    fixture.calls.wait_for("a 1", 1).await;
    // This client's connections do not depend on the password that is being changed.
    wait_for_success(&fixture.connect_client().await, id).await;

    // A shutdown closes the idle connections, so these calls open new ones.
    engine.shutdown(MINUTE).await;
    submit_job(&client, "order", 2).await;
    client.get(id).await.unwrap();
    account.remove().await;
}

async fn access_token_is_password_of_url_user(db: TestDb) {
    let url = url::Url::parse(&db.url).unwrap();
    let token = Credentials::access_token(url.password().unwrap());
    assert!(!format!("{token:?}").contains(url.password().unwrap()));
    let database = Database::from(format!("{}?user={}", build_anonymous_url(&db), url.username()));

    let database =
        database.credentials(move || std::future::ready(Ok::<_, Infallible>(token.clone())));

    Client::connect(database).await.unwrap();
}

async fn credentials_callback_is_rejected_for_sqlite(db: TestDb) {
    let database = Database::from(&db.url)
        .credentials(|| async { Ok::<_, Infallible>(Credentials::access_token("token")) });
    assert!(matches!(Client::connect(database).await, Err(Error::Config(_))));
}
