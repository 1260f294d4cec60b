"""The files that the workloads of compatibility.py start from."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

LINES = [f"{n * n % 9973} line {n}\n" for n in range(5000)]
FILES = {
    "text": "".join(LINES),
    "sorted": "".join(sorted(LINES)),
    "other": "".join(sorted([*LINES[::2], "1 more\n"])),
    "pairs": "".join(f"{n} {n + 1 + n * n % 7}\n" for n in range(300)),
    "dates": "".join(f"2001-01-01 + {n * 37} days\n" for n in range(200)),
    "names": "text\nsorted\nmain.c\n",
    "edits": "g/7 l/s/line/row/\n1,100d\n$m0\nw\nq\n",
    "sums": "scale = 200; 4 * a(1); e(1); 7 ^ 500\n",
    "query.sql": """
        CREATE TABLE squares AS WITH RECURSIVE numbers(n) AS
            (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)
            SELECT n, n * n % 97 AS residue FROM numbers;
        CREATE INDEX by_residue ON squares (residue);
        SELECT residue, count(*), avg(n) FROM squares GROUP BY residue;
    """,
    "data.json": json.dumps([{"n": n} for n in range(2000)]),
    "data.xml": f"<list>{''.join(f'<item>{n * n % 97}</item>' for n in range(500))}</list>",
    "style.xsl": """<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
        <template match="/"><value-of select="sum(//item[. > 50])"/></template></stylesheet>""",
    "script.sh": """
        trap 'echo caught' USR1
        square() { echo $(($1 * $1)); }
        for n in 1 2 3 4; do echo "$(square $n)"; done | sort -r >squares
        kill -USR1 $$
        (exit 3) & wait $!; echo $?
        cat <<-END
        $(wc -l <squares)\nEND
        yes | head -n 2
        exit 4
    """,
    "script.csh": "foreach n (1 2 3 4 5)\n@ m = $n * $n\necho $m | cat\nend\n",
    "script.tcl": "for {set n 0} {$n < 2000} {incr n} {dict incr d [expr {$n*$n%17}]}\n"
    "puts $d; puts [exec wc text]\n",
    "script.cmake": "foreach(n RANGE 200)\nmath(EXPR m ${n}*${n})\nmessage(STATUS ${m})\n"
    "endforeach()\nexecute_process(COMMAND wc text)\n",
    "macros.m4": "define(`fib', `ifelse(eval($1 < 2), 1, $1, "
    "`eval(fib(decr($1)) + fib(eval($1 - 2)))')')fib(15)\n",
    "messages.po": "".join(f'msgid "line {n}"\nmsgstr "row {n}"\n' for n in range(300)),
    "main.c": """
        #include <stdio.h>
        int square(int n) { return n * n; }
        int main(void) { for (int n = 3; n < 9; n++) printf("%d\\n", square(n)); }
    """,
    "sum.f90": "real function total(a)\nreal :: a(100)\ntotal = sum(a * a)\nend\n",
    "start.s": ".rept 500\nlea 8(%rax,%rbx,2), %rcx\n.endr\n",
    "start.asm": "%rep 500\nlea rcx, [rax + 2 * rbx + 8]\n%endrep\n",
    "parser.y": "%token N\n%left '+'\n%left '*'\n%%\ne: e '+' e | e '*' e | '(' e ')' | N;\n",
    "scanner.l": '%%\n[0-9]+ return 1;\n[a-z_]+ return 2;\n"/*"[^*]*"*/" ;\n',
    "Makefile": "all: text.n sorted.n other.n\n\tcat $^\n%.n: %\n\twc $< >$@\n",
    "build.ninja": "rule count\n  command = wc $in >$out\nbuild n: count text\nbuild m: count n\n",
}
PREPARATIONS = """
    cc -g -c main.c && cc main.o -o program
    diff -u sorted other >change.patch
    mkdir -p tree/a/b && split -l 500 text tree/a/part && cp sorted other tree/a/b
    tar -cf archive.tar tree && zip -qr tree.zip tree
    cd tree && git init -q --template= && git add . && git commit -qm first
    cp a/b/other a/b/sorted && git commit -qam second
"""
IDENTITY = {
    f"GIT_{role}_{what}": value
    for role in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "A"), ("EMAIL", "a@example.org"), ("DATE", "2001-01-01T00:00Z"))
}


def prepare(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    for name, text in FILES.items():
        (directory / name).write_text(text)
    (directory / "binary").write_bytes(random.Random(0).randbytes(50_000))
    subprocess.run(PREPARATIONS, shell=True, cwd=directory, env=os.environ | IDENTITY, check=True)
