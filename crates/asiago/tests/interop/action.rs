//! The steps of `action.yml`, through the life of a pull request from a fork: no secrets and no variables.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{ASIAGO, Run, Workspace, line_of, run, source};
use crate::formats::assert_fit_for_github;

const PATCHED: &str = "interop/patched.c";
/// A shell that reads this as code leaves a file behind.
const ODD_NAME: &str = "it's $(touch injected) `touch injected`";

struct Project {
    space: Workspace,
    /// What the action is to fuzz.
    program: String,
    runs: u32,
}

impl Project {
    fn new(program: &str) -> Self {
        let space = Workspace::new();
        ["services", "cargo/bin", "origin"].iter().for_each(|it| fs::create_dir_all(space.path(it)).unwrap());
        symlink(source("interop/cargo.sh"), space.path("cargo/bin/cargo")).unwrap();
        space.write(&format!("origin/{ODD_NAME}/seed"), "T\x01");
        let project = Self { space, program: program.into(), runs: 0 };
        project.git("-C origin init --quiet");
        project
    }

    fn git(&self, line: &str) -> String {
        let mut git = self.space.command("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]);
        run(git.args(line.split(' '))).exits(0).stdout.trim().into()
    }

    fn commit(&self, file: &str, text: &str) -> String {
        self.space.write(&format!("origin/{file}"), text);
        self.git("-C origin add --all");
        self.git("-C origin commit --quiet --message change");
        self.git("-C origin rev-parse HEAD")
    }

    /// On a new machine, in a clone of the last commit alone. An empty `base` makes it a push.
    fn run_action(&mut self, base: &str) -> Run {
        let space = &self.space;
        let _ = fs::remove_dir_all(space.path("checkout"));
        let _ = fs::remove_file(space.path("services/uploaded.sarif"));
        let origin = format!("file://{}", space.path("origin").display());
        run(space.command("git").args(["clone", "--quiet", "--depth=1", &origin, "checkout"])).exits(0);
        self.runs += 1;
        let context = json!({
            "inputs.build": "mkdir build\n$CC -fsanitize=fuzzer -fdebug-compilation-dir=. patched.c -o build/patched",
            "inputs.program": self.program,
            "inputs.seeds": ODD_NAME,
            "inputs.jobs": "1",
            "inputs.options": "--timeout 20s",
            "inputs.fuzz-options": "--seed 1\n--runs 3000",
            "github.run_id": self.runs.to_string(),
            "github.event.pull_request.base.sha": base,
        });
        let mut runner = space.command("/usr/bin/python3");
        runner.args([source("interop/run_action.py"), source("..")]).arg(space.path("services"));
        runner.arg(context.to_string()).current_dir(space.path("checkout"));
        runner.env("CARGO_HOME", space.path("cargo")).env("BUILT", Path::new(ASIAGO).parent().unwrap());
        let ran = run(runner.env("GITHUB_SHA", self.git("-C checkout rev-parse HEAD")));
        assert!(!space.path("checkout/injected").exists());
        assert_eq!(ran.stderr.contains("cargo has installed asiago"), self.runs == 1, "{}", ran.transcript());
        ran
    }

    fn alerts(&self) -> Vec<Value> {
        assert_fit_for_github(&fs::read_to_string(self.space.path("services/uploaded.sarif")).unwrap())
    }
}

fn a_bug_comes_and_goes(program: &str) {
    let mut project = Project::new(program);
    let good = fs::read_to_string(source(PATCHED)).unwrap();
    let main = project.commit("patched.c", &good);
    let readme = project.commit("README", "Words.\n");
    project.run_action(&main).exits(0).says("nothing to fuzz");
    project.run_action("").exits(0);
    assert!(project.alerts().is_empty());

    let broken = project.commit("patched.c", &good.replace("data[1]]", "data[1] + 1]"));
    let ran = project.run_action(&readme).exits(1);
    assert!(!ran.stdout.contains("all the code is fuzzed"), "{}", ran.transcript());
    let alerts = project.alerts();
    let place = &alerts[0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "patched.c");
    assert_eq!(place["region"]["startLine"], line_of(PATCHED, "// changed"));
    assert_eq!(project.space.list("services/asiago-fuzz"), ["findings.sarif", "out.tar.gz", "report.html"]);

    // The finding is known from the cache, though this change leads nowhere near it.
    let still_broken = project.commit("README", "More words.\n");
    let ran = project.run_action(&broken).exits(1);
    assert!((ran.stdout.clone() + &ran.stderr).contains("still open"), "{}", ran.transcript());
    assert_eq!(project.alerts()[0]["partialFingerprints"], alerts[0]["partialFingerprints"]);

    project.commit("patched.c", &good);
    project.run_action(&still_broken).exits(0);
    assert!(project.alerts().is_empty());
}

#[test]
fn the_action_follows_a_bug_in_one_program() {
    a_bug_comes_and_goes("build/patched");
}

#[test]
fn the_action_follows_a_bug_in_a_folder() {
    a_bug_comes_and_goes("build");
}

#[test]
fn the_action_fails_if_it_cannot_do_its_job() {
    let mut project = Project::new("build/absent");
    project.commit("patched.c", &fs::read_to_string(source(PATCHED)).unwrap());
    project.run_action("").exits(2).says("build/absent");
    let ran = project.run_action("--upload-pack=touch injected").exits(2);
    assert!(ran.stdout.contains("Cannot fetch the commit"), "{}", ran.transcript());
}
