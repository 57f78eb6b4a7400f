//! Programs with `main` that look at a file's name, and leave their memory for the end of the process.

use crate::OVERFLOW;
use crate::common::Workspace;

fn tool() -> Workspace {
    let space = Workspace::new();
    space.build("builds/tools/tool.c", "tool", "-w");
    for name in ["a.cfg", "b.cfg", "c.txt", "README.md"] {
        space.write(&format!("seeds/{name}"), name);
    }
    space
}

fn confirmed(space: &Workspace, out: &str) -> Vec<(String, bool)> {
    let findings = space.findings(out).into_iter().filter(|finding| finding["confirmed"] == true);
    let mut kinds: Vec<_> =
        findings.map(|it| (it["kind"].as_str().unwrap().into(), it["accepted"] == true)).collect();
    kinds.sort();
    kinds
}

#[test]
fn the_input_file_has_the_seeds_extension_ever_after() {
    let space = tool();
    let fuzz = "fuzz tool -o out --seed 1 --stop-on-finding";
    space.asiago(&format!("{fuzz} -i seeds --runs 50000 -- @@")).exits(1).says("the input file gets .cfg");
    let findings = space.findings("out");
    let finding = findings.iter().find(|finding| finding["kind"] == OVERFLOW).unwrap();
    assert!(finding["reproduce"].as_str().unwrap().contains("--extension=cfg"));
    let input = format!("out/findings/{}/input", finding["id"].as_str().unwrap());

    space.write("other/a.png", "");
    space.asiago(&format!("{fuzz} -i other --runs 10")).exits(1);
    space.asiago("replay tool out").exits(1);
    space.asiago(&format!("reproduce tool {input}")).exits(1).says(OVERFLOW);
    space.write("crash.cfg", "bug!");
    space.write("crash", "bug!");
    for (arguments, code) in
        [("crash.cfg", 1), ("crash", 0), ("crash --extension .cfg", 1), ("crash.cfg --extension none", 0)]
    {
        space.asiago(&format!("replay tool {arguments} -- @@")).exits(code);
    }
    space.asiago("replay tool crash --extension ../a -- @@").exits(2).says("give an extension");
}

#[test]
fn a_tools_leak_is_a_finding_that_fails_only_on_request() {
    let space = tool();
    for (out, options, code) in
        [("a", "", 0), ("b", "--fail-on leak", 1), ("c", "--sanitizers undefined,leak", 1)]
    {
        space.asiago(&format!("fuzz tool -i seeds -o {out} --seed 1 --runs 4 {options} -- @@")).exits(code);
        assert_eq!(confirmed(&space, out), [("memory-leak".into(), code == 0)], "{options}");
        for inputs in [out, "seeds"] {
            space.asiago(&format!("replay tool {inputs} {options} -- @@")).exits(code);
        }
    }
}
