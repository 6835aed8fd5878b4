"""The manual and the README keep in step with what the command says of itself."""

import json
import re

from harness import HERE, Bench, simulated

ROOT = HERE.parents[1]


def manual(name: str) -> str:
    return (ROOT / "man" / name).read_text()


@simulated
def test_manual_has_every_command_with_its_flags(bench: Bench) -> None:
    usage = dict(re.findall(r"^  fpwatch (\w+) (.*)", bench.fpwatch("--help").stdout, re.M))
    text = manual("fpwatch.1")
    synopsis = dict(re.findall(r"^\.Nm\n\.Cm (\w+)\n((?:\.(?:Op|Ar) .*\n)*)", text, re.M))
    assert usage and list(usage) == list(synopsis) == re.findall(r"^\.Ss (\w+)$", text, re.M)
    for command, arguments in usage.items():
        assert re.findall(r"--([\w-]+)", arguments) == re.findall(r"Fl -(\w[\w-]*)", synopsis[command]), command


@simulated
def test_manual_has_every_option_with_its_choices(bench: Bench) -> None:
    usage = dict(re.findall(r"^  --(\w+)=(\S+)", bench.fpwatch("--help").stdout, re.M))
    described = dict(re.findall(r"^\.It Cm (\w+) Ns = Ns (.*)", manual("libfpwatch.7"), re.M))
    assert usage and list(usage) == list(described)
    for option, values in usage.items():
        assert "|" not in values or described[option] == "Cm " + values.replace("|", " | "), option


@simulated
def test_manual_has_an_example_and_a_fix_of_every_kind(bench: Bench) -> None:
    bench.fpwatch("replay", "--out=out", ROOT / "examples/minimum.fpw")
    (run,) = json.loads((bench.folder / "out/report.sarif").read_text())["runs"]
    sections = manual("fpwatch-findings.7").split("\n.Ss ")[1:]
    assert sorted(each.split()[0] for each in sections) == sorted(rule["id"] for rule in run["tool"]["driver"]["rules"])
    assert all("\n.Bd -literal" in each and "\nFix: " in each for each in sections)


@simulated
def test_readme_lists_every_page_and_no_link_is_broken(bench: Bench) -> None:
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob("man/*")]
    linked = {
        page: {(page.parent / target).resolve() for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())}
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    }
    assert not set(pages) - linked[ROOT / "README.md"], set(pages) - linked[ROOT / "README.md"]
    for page, targets in linked.items():
        assert all(target.exists() for target in targets), (page, [each for each in targets if not each.exists()])
