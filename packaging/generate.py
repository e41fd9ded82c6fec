#!/usr/bin/env python3
"""generate.py PROGRAM FOLDER: makes the manual page and the completions from the program's help."""
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r"^  (?:-(\w), |    )--([\w-]+)(\[=\S+\]| \S+)?  +(.+)$", re.MULTILINE)


@dataclass
class Option:
    letter: str
    name: str
    argument: str
    help: str

    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    own: list[Option]
    reading: list[Option]
    example: str


def ask(program: str, *arguments: str) -> str:
    return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout


def read_commands(program: str) -> list[Command]:
    listing = ask(program, "--help").split("Commands:\n")[1].split("\n\n")[0]
    commands = []
    for line in listing.splitlines():
        name, summary = line.split(maxsplit=1)
        text, _, example = ask(program, name, "--help").partition("\nExample:\n")
        own, _, reading = text.partition("\nReading:\n")
        commands.append(Command(name, summary, text.splitlines()[0].removeprefix("Usage: "),
                                [Option(*found) for found in OPTION.findall(own)],
                                [Option(*found) for found in OPTION.findall(reading)], example))
    return commands


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def manual_options(options: list[Option]) -> str:
    return "".join(f".TP\n\\fB{roff(', '.join(o.spellings()))}\\fR{roff(o.argument)}\n"
                   f"{roff(o.help)}\n" for o in options)


def manual(commands: list[Command], version: str) -> str:
    sections = ""
    for command in commands:
        example = "".join(roff(line) + "\n" for line in command.example.splitlines())
        also = " It takes the reading options too." if command.reading else ""
        sections += (f".SS {roff(command.usage)}\n{roff(command.summary)}.{also}\n"
                     f"{manual_options(command.own)}.PP\n.EX\n{example}.EE\n")
    template = Path(__file__).with_name("unspool.1.in").read_text()
    return (template.replace("@VERSION@", version).replace("@COMMANDS@\n", sections)
            .replace("@READING@\n", manual_options(next(c.reading for c in commands if c.reading))))


def bash(commands: list[Command]) -> str:
    cases = "".join(
        f'    {c.name}) words="'
        f'{" ".join(word for o in c.own + c.reading for word in o.spellings())} --help" ;;\n'
        for c in commands)
    return f"""_unspool() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} words
    case ${{COMP_WORDS[1]}} in
{cases}    esac
    if [ "$COMP_CWORD" = 1 ]; then
        words="{" ".join(c.name for c in commands)} --help --version"
    elif [ "${{COMP_WORDS[COMP_CWORD - 1]}}" = --format ]; then
        words="jsonl folded pprof perf"
    elif [[ $current != -* ]]; then
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _unspool unspool
"""


def zsh_text(text: str) -> str:
    return re.sub(r"([\[\]:])", r"\\\1", text).replace("'", "'\\''")


def zsh_option(option: Option) -> str:
    takes_value = option.argument.startswith(" ")
    action = "_files" if option.argument.strip() in ("FILE", "DIR") else " "
    value = f":{zsh_text(option.argument.strip())}:{action}" if takes_value else ""
    return " ".join(f"'*{word}[{zsh_text(option.help)}]{value}'" for word in option.spellings())


def zsh(commands: list[Command]) -> str:
    names = " ".join(f"'{c.name}:{zsh_text(c.summary)}'" for c in commands)
    cases = "".join(f"{c.name}) _arguments -S {' '.join(map(zsh_option, c.own + c.reading))} "
                    "'*:file:_files' ;;\n" for c in commands)
    return f"""#compdef unspool
local -a subcommands=({names})
if (( CURRENT == 2 )); then
    _describe command subcommands
    return
fi
shift words
(( CURRENT-- ))
case $words[1] in
{cases}esac
"""


def main(program: str, folder: Path) -> None:
    commands = read_commands(program)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "unspool.1").write_text(manual(commands, ask(program, "--version").strip()))
    (folder / "unspool.bash").write_text(bash(commands))
    (folder / "_unspool").write_text(zsh(commands))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
