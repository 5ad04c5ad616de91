//! Jobs on a bucket are killed or frozen at a random request, and a job with an empty disk follows
//! each. `BUCKET_FAULTS=1..201` tries those seeds.

use std::collections::BTreeSet;
use std::ops::Range;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::{env, fs, thread};

use resmon_integration_tests::{Exit, Fate, Home, Prefix, Seaweed, Service, http_proxy, need, run};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_scripted-program");
const STACKS_AT_ONCE: usize = 4;
/// About as many as a run makes.
const REQUESTS: u32 = 36;

/// One stack, and the folder in which its objects are files.
struct Lane {
    prefix: Prefix,
    project: Home,
}

impl Lane {
    fn new(prefix: Prefix) -> Self {
        let project = Home::new();
        let store = format!("{}?lease_seconds=2", prefix.url());
        project.write(
            "resmon.yaml",
            format!("name: shop\ncommand: {}\nstore: {store}\n", json!([PROGRAM])),
        );
        project.write("key", "k".repeat(32));
        fs::create_dir(project.work().join("objects")).unwrap();
        let lane = Self { prefix, project };
        lane.resmon("stack init dev");
        lane
    }

    /// Drops the last round's resources, and adds as many.
    fn declare(&self, seed: u64) -> BTreeSet<String> {
        let names = BTreeSet::from_iter((0..4).map(|index| format!("r{seed}-{index}")));
        let resource = |name: &String| {
            let create = format!("echo $JOB {name} >>log; touch objects/{name}");
            json!(["resmon:local:Command", name, {"create": create, "delete": format!("rm -f objects/{name}")}])
        };
        let config = json!({"resources": Vec::from_iter(names.iter().map(resource))});
        self.project.write("resmon.dev.yaml", format!("config: {config}\n"));
        names
    }

    fn command(&self, home: &Home, line: &str, port: u16) -> Command {
        let mut command = home.command_with_aws();
        command
            .args(line.split(' '))
            .current_dir(self.project.work())
            .env("RESMON_KEY_FILE", "key");
        command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")).env("JOB", "next");
        command
    }

    /// From an empty home.
    #[track_caller]
    fn resmon(&self, line: &str) -> Exit {
        run(&mut self.command(&Home::new(), line, self.prefix.server.port)).succeeded()
    }

    fn names(&self, line: &str) -> BTreeSet<String> {
        let listed = self.resmon(line).json();
        let urns = listed.as_array().unwrap().iter().filter_map(|it| it["urn"].as_str());
        urns.filter(|urn| urn.contains("Command")).map(name_in).collect()
    }

    fn round(&self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (fatal, freezes, lands) = (random.u32(4..REQUESTS), random.bool(), random.u8(..3));
        let wanted = self.declare(seed);
        let (arrived, arrival) = mpsc::channel();
        let (release, gate) = mpsc::channel();
        let (gate, count) = (Mutex::new(gate), AtomicU32::new(0));
        let port = http_proxy(self.prefix.server.port, move |_| {
            if count.fetch_add(1, SeqCst) != fatal {
                return Fate::Pass;
            }
            _ = arrived.send(());
            gate.lock().unwrap().recv().unwrap_or(Fate::Drop)
        });
        let home = Home::new();
        let mut command = self.command(&home, "up --yes --skip-preview --json --parallel 1", port);
        let mut victim = Service::spawn(command.env("JOB", "victim"));
        resmon_integration_tests::wait_until("the fatal request", || {
            arrival.try_recv().is_ok() || !victim.is_running()
        });
        let was_hit = victim.is_running();
        match (was_hit, freezes) {
            (true, true) => victim.freeze(),
            _ => drop(victim.kill()),
        }
        // The request that was under way lands now, or after the next job, or never.
        match lands {
            0 => _ = release.send(Fate::Pass),
            1 => _ = release.send(Fate::Drop),
            _ => {}
        }

        let [created, deleted] = ["create", "delete"].map(|it| acknowledged(&victim.stdout(), it));
        let stored = self.names("state list --json");
        assert!(
            created.is_subset(&stored) && deleted.is_disjoint(&stored),
            "seed {seed}: {stored:?}"
        );
        // No unlock and no repair. A renewal that lands now makes the lease look alive for a term.
        self.resmon("up --yes --skip-preview --lock-timeout 60");
        let settled =
            self.resmon("stack export --show-secrets").json()["deployment"]["resources"].take();
        let log_before = self.log();

        _ = release.send(Fate::Pass);
        if was_hit && freezes {
            victim.thaw();
            victim.wait();
        }
        let late = acknowledged(&victim.stdout(), "create");
        for name in &late {
            let makers =
                self.log().lines().filter(|line| line.ends_with(&format!(" {name}"))).count();
            assert_eq!(makers, 1, "seed {seed}: {name} was acknowledged, and made again");
        }
        // A call that the victim was just making may go out, but that is one whose intent it has committed.
        assert!(self.log().lines().count() <= log_before.lines().count() + 1, "seed {seed}");
        let now =
            self.resmon("stack export --show-secrets").json()["deployment"]["resources"].take();
        assert_eq!(now, settled, "seed {seed}: the victim wrote after its successor");
        assert_eq!(self.names("state list --json"), wanted, "seed {seed}");
        let objects = fs::read_dir(self.project.work().join("objects")).unwrap().flatten();
        let objects = objects.map(|file| file.file_name().into_string().unwrap());
        assert_eq!(BTreeSet::from_iter(objects), wanted, "seed {seed}");
        println!(
            "seed {seed}: request {fatal}, hit {was_hit}, frozen {freezes}, {} acknowledged",
            late.len()
        );
    }

    fn log(&self) -> String {
        fs::read_to_string(self.project.work().join("log")).unwrap_or_default()
    }
}

fn name_in(urn: &str) -> String {
    urn.rsplit("::").next().unwrap().into()
}

/// The resources of which a job has said that this is done.
fn acknowledged(output: &str, action: &str) -> BTreeSet<String> {
    let events = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let done = events.filter(|event| event["action"] == action && event["status"] == "done");
    let urns = done.filter_map(|event| event["urn"].as_str().map(String::from));
    urns.filter(|urn| urn.contains("Command")).map(|urn| name_in(&urn)).collect()
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("BUCKET_FAULTS") else { return 1..17 };
    let (first, end) = text.split_once("..").expect("write BUCKET_FAULTS as FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn nothing_acknowledged_is_lost_and_no_two_jobs_write() {
    let server = need!(Seaweed::shared());
    thread::scope(|scope| {
        for index in 0..STACKS_AT_ONCE {
            scope.spawn(move || {
                let lane = Lane::new(server.new_prefix());
                seeds().skip(index).step_by(STACKS_AT_ONCE).for_each(|seed| lane.round(seed));
                let done = acknowledged(&lane.resmon("destroy --yes --json").stdout, "delete");
                assert_eq!(done.len(), 4);
            });
        }
    });
}
