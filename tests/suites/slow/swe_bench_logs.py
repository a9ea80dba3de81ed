"""Writes logs at random, and prints what the official swebench package makes of each.

Usage: swe_bench_logs.py FOLDER COUNT SEED PARSER...
"""
import json
import random
import sys

from swebench.harness.grading import get_eval_report, get_logs_eval
from swebench.harness.log_parsers import PARSER_REGISTRY
from swebench.harness.utils import make_test_spec

START, END, EXIT = ">>>>> Start Test Output", ">>>>> End Test Output", ">>>>> Test Exit Code:"
STATUSES = ["PASSED"] * 8 + ["FAILED", "SKIPPED", "ERROR", "XFAIL", "XPASS", "ERROR:", "PASSEDx"]
NAMES = [
    "test_a", "test_b", "t.py::test_c", "test_d (m.Case)", "test_e[x y]", "test_e[x z]",
    "test_e[x1]", "test_e[x2]", "test_f[/tmp/x/y]", "test_f[//x/y]", "test_f[/x/*]z", "test_]g[",
    "test_h[MouseButton.LEFT-MouseButton.RIGHT]", "test_i[a - b]", "test_é", "[3]", "[3]x",
    "test_a.py:test_b", "--version is equivalent to version", "ok",
    "Applying sites.0002_alter_domain_unique...test_no_migrations (m.Case)",
]
SPACES = [" "] * 12 + ["", "  ", "\t", "\x1c", "\x0c", "\x85", "\xa0", "\u2003", "\u3000", "\n"]
PYTEST = [
    "{status}{s}{name}", "{status} {name}", "{status} {name} - {name} - why", "{status} - {name}",
    "{name}{s}{status}", "{name} {status} [ 10%]", "{status}", "{status} [2] a.py:3: why",
    "\x1b[32m{status}\x1b[0m {name}", "\x1b[1;31m{status} {name}", "{status} {name} {status} x",
]
SYMPY = [
    "{name} ok", "{name}{s}ok", "{name} F", "{name} E", "{name} f", "{name} x ok   [OK]",
    "___ {name} ___", "___{s}a/b.py:{name}{s}___", "a.py:{name}",
]
DJANGO = [
    "{name} ... ok", "{name}{s}...{s}ok", "{name} ... OK", "{name} ...  OK", "{name} ... FAIL",
    "{name} ... ERROR", "{name} ... skipped 'why'", "{name} ... expected failure", "ok", "okay",
    "{name} ... {name} ... ok", "{name} ... skipped ... FAIL", "{name} ... FAIL ... FAIL",
    "{name} ... noise", "FAIL: {name}", "ERROR: {name}", "ERROR:x {name}",
    "(0 silenced).\nok",
    "{name}{t}...{t}Testing against Django installed in '/x'{t}(1 silenced).{n}ok",
    "{name} ... Testing against Django installed in '/x'",
    "{name}{t}...{t}Internal Server Error: /x/{n}ok", "{name} ... Internal Server Error: /\nok",
    "{name}{t}...{t}System check identified no issues (0 silenced){n}ok",
]
ODDITIES = [
    START, END, EXIT + " 0", EXIT + "3", ">>>>> Tests Errored", ">>>>> Tests Timed Out",
    ">>>>> Patch Apply Failed", ">>>>> Reset Failed", ">>>>> Other",
]


def some_lines(parser, most):
    forms = {"parse_log_django": DJANGO, "parse_log_sympy": SYMPY}.get(parser, PYTEST)
    lines = []
    for _ in range(random.randint(0, most)):
        line = random.choice(forms).format(
            status=random.choice(STATUSES), name=random.choice(NAMES), s=random.choice(SPACES),
            t=random.choice("    \t\n"), n=random.choice(["\n", "\n", "\n ", "x\n"]))
        if random.random() < 0.15:
            line = random.choice(SPACES) + line + random.choice(SPACES)
        if random.random() < 0.01:
            line = random.choice(["", line]) + random.choice(ODDITIES) + random.choice(["", line])
        lines.append(line)
    return lines


def some_log(parser):
    code = random.choice([0, 0, 0, 1, -9])
    lines = some_lines(parser, 3) + [f"+ : '{START}'"] + some_lines(parser, 12)
    lines += [f"+ : '{END}'", f"+ echo '{EXIT} {code}'", f"{EXIT} {code}"] + some_lines(parser, 2)
    ends = ["\n"] * 20 + ["\r\n", "\r"]
    return "".join(line + random.choice(ends) for line in lines if random.random() > 0.02)


def judge(path, parser):
    row = dict(instance_id="a", image="a", repo="a/a", version="1", FAIL_TO_PASS=[],
               PASS_TO_PASS=[], log_parser=parser, eval_type="pass_and_fail", eval_script="")
    statuses, _ = get_logs_eval(make_test_spec(row), path)
    names = list(statuses) * 4 + ["test_a", "test_e[x", "test_f[/"]
    row["FAIL_TO_PASS"] = random.sample(names, random.randint(1, 2))
    row["PASS_TO_PASS"] = random.sample(names, random.randint(0, 2))
    prediction = dict(instance_id="a", model_name_or_path="m", model_patch="x")
    report = get_eval_report(make_test_spec(row), prediction, path, True)["a"]
    return dict(path=path, row=row, statuses=statuses, report=report)


def main(folder, count, seed, *parsers):
    random.seed(seed)
    for number in range(int(count)):
        parser, path = parsers[number % len(parsers)], f"{folder}/{number}.log"
        assert parser in PARSER_REGISTRY
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.write(some_log(parser))
        print(json.dumps(judge(path, parser)))


if __name__ == "__main__":
    main(*sys.argv[1:])
