//! Each format of `report`, read by the tool that it is meant for.

use std::fs;

use super::*;

const HOSTILE_NAME: &str = "<img src=x onerror=alert(1)>&[a](b).c";

#[test]
fn reports_are_read_by_their_tools_and_names_stay_text() {
    let space = with_seeds(&[b"!L\x12", b"!Az", b"#<script>alert(1)</script>"]);
    rebuild(&space, HOSTILE_NAME, |text| text.replace("// the vault", "// </pre><script>\x1b[2J"));
    space.write("accepted", "signed-integer-overflow");
    run_seeds(&space, "--accept accepted").exits(1);

    // The report has only the output folder to go by.
    fs::rename(space.path(HOSTILE_NAME), space.path("away")).unwrap();
    fs::remove_file(space.path("records")).unwrap();
    space.asiago("report out --html page.html --sarif findings.sarif --lcov coverage.info").exits(0);
    fs::rename(space.path("away"), space.path(HOSTILE_NAME)).unwrap();
    check_html(&space);
    check_sarif(&space);
    check_lcov(&space);
    space.asiago("report out").exits(0).says("wrote out/report.html");
}

fn check_html(space: &Workspace) {
    let script = r#"
        browser=$(command -v chromium chromium-browser google-chrome | head -n 1)
        [ "$(id -u)" != 0 ] || as_root=--no-sandbox
        "${browser:?run scripts/setup.sh test}" $as_root --headless --disable-gpu --disable-quic --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync \
            --user-data-dir="$PWD/browser" --dump-dom "file://$PWD/page.html""#;
    let page = run(&mut shell(space, script)).exits(0).stdout;
    for markup in ["<script", "<img", "\x1b"] {
        assert!(!page.contains(markup), "{markup} in {page}");
    }
    let name = "&lt;img src=x onerror=alert(1)&gt;&amp;[a](b).c";
    let gate = format!("behind {name}:{} in LLVMFuzzerTestOneInput", line_of(RECORDS, "the gate"));
    let first_blocker = page.split("class=\"card blocker\"").find(|card| card.contains(&gate));
    let blocker = first_blocker.unwrap_or_else(|| panic!("{gate} in {page}"));
    for part in ["depends on bytes 3-4", "0xbeef", &format!("{name}:{}", line_of(RECORDS, "the vault"))] {
        assert!(blocker.contains(part), "{part} in {blocker}");
    }
    for part in
        ["<svg", "heap-buffer-overflow", "<mark>12</mark>", "class=\"never\"", "&lt;/pre&gt;&lt;script&gt;"]
    {
        assert!(page.contains(part), "{part} in {page}");
    }
    for link in page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(link.starts_with('#') && page.contains(&format!("id=\"{}\"", &link[1..])), "{link}");
    }
}

fn check_sarif(space: &Workspace) {
    let schema = run(&mut space.command(source("../scripts/sarif-schema.sh"))).exits(0).stdout;
    space.write("schema.json", schema);
    // The distribution's Python, which has the distribution's jsonschema.
    let validate = |file: &str| {
        run(space.command("/usr/bin/python3").args(["-m", "jsonschema", "-i", file, "schema.json"]))
    };
    validate("findings.sarif").exits(0);
    let sarif = fs::read_to_string(space.path("findings.sarif")).unwrap();
    space.write("spoilt.sarif", sarif.replace("\"error\"", "\"grave\""));
    validate("spoilt.sarif").exits(1);

    let results = serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0]["results"].clone();
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(results[0]["ruleId"], "heap-buffer-overflow");
    assert_eq!(place["region"]["startLine"], line_of(RECORDS, "BUG first"));
    assert!(text(&place["artifactLocation"]["uri"]).starts_with("%3Cimg%20src"), "{place}");
    assert!(!sarif.contains("signed-integer-overflow"), "an accepted finding raises no alert");
}

fn check_lcov(space: &Workspace) {
    let trace = fs::read_to_string(space.path("coverage.info")).unwrap();
    for (marker, inputs) in [("the gate", 1), ("the vault", 0), ("BUG first", 1)] {
        assert!(
            trace.contains(&format!("\nDA:{},{inputs}\n", line_of(RECORDS, marker))),
            "{marker} in {trace}"
        );
    }
    let made =
        run(space.command("genhtml").args(["--branch-coverage", "-o", "pages", "coverage.info"])).exits(0);
    assert!(
        made.stdout.contains("branches") && space.path("pages/index.html").exists(),
        "{}",
        made.transcript()
    );
}

#[test]
fn seeds_that_get_nowhere_are_pointed_out() {
    let advice = "the path that junk takes";
    run_seeds(&with_seeds(&[b"plain text", b"more"]), "").exits(0).says(advice);
    assert!(!run_seeds(&with_seeds(&[b"plain text", b"!L\x01"]), "").exits(0).stderr.contains(advice));
}

#[test]
fn bash_completes_commands_and_options() {
    let script = r#"
        source <(asiago completions bash)
        COMP_WORDS=(asiago report --sa) COMP_CWORD=2
        _asiago asiago --sa report
        echo "${COMPREPLY[@]}""#;
    assert_eq!(run(&mut shell(&Workspace::new(), script)).exits(0).stdout, "--sarif\n");
}
