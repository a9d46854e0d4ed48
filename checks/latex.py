"""Compiles what `arbiter show --format latex` prints."""

import subprocess


def compile_latex(tables, folder, preamble=""):
    """The text of an article that holds `tables`. Any error of pdfLaTeX fails the check."""
    (folder / "tables.tex").write_text(tables, encoding="utf-8")
    (folder / "paper.tex").write_text(
        f"\\documentclass{{article}}{preamble}\\begin{{document}}\n"
        "\\listoftables\\input{tables}\n\\end{document}\n"
    )
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode"]
    # The second pass reads the captions back.
    for _ in range(2):
        done = subprocess.run([*command, "paper"], cwd=folder, capture_output=True, check=False)
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-3000:]
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder).decode()
