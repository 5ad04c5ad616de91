use resmon_model::StackName;
use resmon_model::call::Obstacle::{Busy, CountFull, NameTaken, Throttled};

use super::*;

fn judge(name: &str, message: &str, side_effect: SideEffect) -> Option<Refusal> {
    let stack = StackName::new("shop", "dev").unwrap();
    let urn = stack.urn(None, "tf-aws:index:aws_servicequotas_service_quota", name).unwrap();
    let inputs = Properties::from([
        ("description".into(), Value::from("fails if the name is taken").secret()),
        ("ports".into(), Value::List(vec![429.into()])),
        ("size".into(), 3.into()),
        ("throttle_settings".into(), Value::Null),
    ]);
    // Most cases are about a resource that has nothing misleading in it.
    let inputs = if name == "it" { Properties::new() } else { inputs };
    match classify(ProviderError::leaving(side_effect, message), &urn, &inputs).side_effect {
        SideEffect::Refused(refusal) => Some(refusal),
        SideEffect::Nothing => None,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn assert_all(expected: Option<Obstacle>, messages: &str) {
    let expected = expected.map(|obstacle| Refusal { obstacle, by_status: false });
    let judged =
        messages.trim().lines().map(|it| (it.trim(), judge("it", it, SideEffect::Nothing)));
    let wrong: Vec<_> = judged.filter(|(_, found)| *found != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn taken_names() {
    assert_all(
        Some(NameTaken),
        r#"
        error creating role app: pq: role "app" already exists
        configmaps "web" already exists
        api error Resource.AlreadyAssociated: the subnet has another route table
        creating DynamoDB Table (t) Item: ConditionalCheckFailedException: The conditional request failed
        StatusCode: 409, RequestID: 7a62c49f-429-4fc4, EntityAlreadyExists: Role with name app already exists.
        googleapi: Error 409: The resource is there, alreadyExists
        rpc error: ALREADY_EXISTS
        resource_already_exists_exception
        creating S3 Bucket (logs): BucketAlreadyOwnedByYou
        api error InvalidGroup.Duplicate
        api error InvalidKeyPair.Duplicate
        DuplicateLoadBalancerName
        api error InvalidSubnet.Conflict: The CIDR '10.8.0.0/25' conflicts with another subnet
        InvalidChangeBatch: [RRSet of type CNAME with DNS name a.example. is not permitted as it conflicts with other records with the same DNS name in zone example.]
        pq: duplicate key value violates unique constraint "pg_database_datname_index"
        Error 1062 (23000): Duplicate entry 'app' for key 'PRIMARY'
        that name is taken
        the name "web" is in use
        400 {name: [has already been taken]}
        Conflict. The container name "/web" is already in use by container "3f1c"
        StorageAccountAlreadyTaken: The storage account named logs is already taken.
        ResourceConflictException: Function already exist: resize
        ResourceInUseException: Table already exists: orders
        QueueNameExists
        spec.ports[0].nodePort: Invalid value: 30080: provided port is already allocated
        mkdir: cannot create directory 'out': File exists
        /srv/throttling/deadlock already exists, as a file
        an Object Lock configuration already exists
        "#,
    );
}

#[test]
fn full_counts() {
    assert_all(
        Some(CountFull),
        r#"
        configmaps "bob" is forbidden: exceeded quota: one, requested: configmaps=1, used: configmaps=1, limited: configmaps=1
        api error VpcLimitExceeded: The maximum number of VPCs has been reached.
        exceeded maximum number of attempts, 3, api error AddressLimitExceeded
        You have reached the maximum number of databases
        quota exceeded
        quota of small-pool exceeded
        Error 403: Quota 'NETWORKS' exceeded.  Limit: 5.0 globally., quotaExceeded
        LimitExceeded: Cannot exceed quota for RolesPerAccount: 1000
        Operation could not be completed as it results in exceeding approved Total Regional Cores quota
        ServiceQuotaExceededException
        TooManyBuckets: You have attempted to create more buckets than allowed
        "#,
    );
}

#[test]
fn throttling() {
    assert_all(
        Some(Throttled),
        r#"
        api error RequestLimitExceeded: Request limit exceeded.
        ThrottlingException: Rate exceeded
        LimitExceededException: Rate exceeded for stream orders under account 111111111111.
        https response error StatusCode: 429, RequestID: 1
        unexpected status 429
        TooManyRequestsException
        Quota exceeded for quota metric 'Write requests' and limit 'Write requests per minute' of service 'sqladmin'
        Quota exceeded for WritesPerMinutePerProject
        api error SlowDown: Please reduce your request rate.
        Error 403: User Rate Limit Exceeded, userRateLimitExceeded
        ProvisionedThroughputExceededException
        API rate limit exceeded for user ID 1
        pq: sorry, too many clients already
        FATAL: connection limit exceeded for non-superusers
        could not tell whether it already exists: the request was throttled
        "#,
    );
}

#[test]
fn busy_servers() {
    assert_all(
        Some(Busy),
        r#"
        Error 409: another operation is in progress
        AnotherOperationInProgress
        OperationAborted: A conflicting conditional operation is currently in progress against this resource.
        ResourceConflictException: An update is in progress for resource: resize
        Operation cannot be fulfilled on resourcequotas "one": the object has been modified; please apply your changes to the latest version
        ConflictException: concurrent update
        ConcurrentModificationException
        pq: tuple concurrently updated
        object is being deleted: namespaces "shop" already exists
        the table already exists and is being deleted
        QueueDeletedRecently: You must wait 60 seconds after deleting a queue
        pq: deadlock detected
        Error 1205 (HY000): Lock wait timeout exceeded; try restarting transaction
        could not obtain lock on relation "orders"
        Error acquiring the state lock: the lock file already exists
        database is locked
        pq: source database "template1" is being accessed by other users
        PriorRequestNotComplete
        "#,
    );
}

#[test]
fn errors_that_no_delete_or_pause_would_mend() {
    assert_all(
        None,
        r#"
        `name` conflicts with `name_prefix`
        Conflicting configuration arguments: "a": conflicts with b
        InvalidInput: Duplicate tag keys found. Please note that Tag keys are case insensitive.
        DuplicateTagKeys
        spec.ports[1].name: Duplicate value: "http"
        409 Conflict
        ConflictException
        LimitExceededException
        LimitExceeded: Cannot exceed quota for PolicySize: 6144
        PolicyLengthLimitExceeded
        RequestSizeLimitExceeded
        memory limit exceeded
        MemoryLimitExceeded
        write out: disk quota exceeded
        Quota 'SSD_TOTAL_GB' exceeded.  Limit: 250.0
        CPU time limit exceeded
        TimeLimitExceeded
        stack depth limit exceeded
        context deadline exceeded
        grpc: received message larger than max (5242880 vs. 4194304)
        exceeds the maximum number of characters
        TagLimitExceeded: the maximum number of tags is 50
        exceeded maximum number of attempts, 25, connection refused
        the parent must already exist
        role "app" does not exist
        AccessDenied: not authorized to perform servicequotas:GetServiceQuota
        invalid value; see https://example.com/errors/already-exists
        this needs superuser rights on a super day
        "#,
    );
}

#[test]
fn a_status_stands_unless_the_words_say_that_no_delete_would_help() {
    for (status, message, expected) in [
        (NameTaken, "no", Some((NameTaken, true))),
        (CountFull, "the pool is full", Some((CountFull, true))),
        (CountFull, "Rate exceeded", Some((Throttled, false))),
        (NameTaken, "it is being deleted", Some((Busy, false))),
        (CountFull, "grpc: trying to send message larger than max (5 vs. 4)", None),
        (CountFull, "out of memory", None),
    ] {
        let found = judge("it", message, SideEffect::by_status(status));
        assert_eq!(found.map(|it| (it.obstacle, it.by_status)), expected, "{message}");
    }
}

#[test]
fn a_resources_own_words_do_not_count() {
    for (name, message, expected) in [
        ("quota", r#"the budget of "quota" exceeded its plan"#, None),
        ("quota", r#"pods "quota" is forbidden: exceeded quota: pods"#, Some(CountFull)),
        ("my-quota", "my-quota exceeded its budget", None),
        ("quota-exceeded", "creating quota-exceeded: access denied", None),
        ("AlreadyExists", "creating alreadyexists: access denied", None),
        ("duplicate", "invalid `duplicate` key value", None),
        ("exists", r#"role "exists" already exists"#, Some(NameTaken)),
        ("throttle", "Role (throttle): Role with name throttle already exists.", Some(NameTaken)),
        ("throttle", "creating throttle: Throttling: quota exceeded", Some(Throttled)),
        ("deadlock", "arn:aws:iam::1:role/deadlock already exists", Some(NameTaken)),
        ("disk", "creating disk: quota exceeded", Some(CountFull)),
        ("é", "«é» (é) already exists", Some(NameTaken)),
        ("a", "aws_servicequotas_service_quota exceeded its budget", None),
        ("a", "bad description: fails if the name is taken", None),
        ("a", "a listener on port 429 already exists", Some(NameTaken)),
        ("a", "throttle_settings: is invalid", None),
        ("a", "size: quota exceeded", None),
    ] {
        let found = judge(name, message, SideEffect::Nothing);
        assert_eq!(found.map(|it| it.obstacle), expected, "{name}: {message}");
    }
}

#[test]
fn a_create_that_may_have_left_something_is_no_refusal() {
    let urn = StackName::new("shop", "dev").unwrap().urn(None, "a:b:C", "it").unwrap();
    let error = classify(ProviderError::in_doubt("already exists"), &urn, &Properties::new());
    assert!(matches!(error.side_effect, SideEffect::InDoubt));
}
