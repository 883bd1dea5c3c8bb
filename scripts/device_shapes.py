"""Counts the shapes that old devices get wrong, from the text of `dexdump` and with no help from the product."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

# The last API level that has each bug.
LAST_LEVEL = {
    "not": 20,
    "compare-two-branches": 20,
    "fresh-double": 20,
    "final-throw": 20,
    "this-overwritten": 22,
    "compare-over-operand": 22,
    "long-to-int-in-place": 22,
    "mul-2addr": 22,
    "mul-over-second": 22,
    "constant-after-compare": 22,
    "moved-constant": 22,
    "handler-at-loop-test": 22,
    "forwarding-constructor": 22,
    "mul-long-at-target": 23,
    "goto-next": 23,
    "filler": 24,
    "aget-wide-over-array": 27,
    "copied-new-string": 28,
    "shared-move-exception": 28,
    "test-over-moved-source": 28,
    "half-overlap": 1000,
}
INSTRUCTION = re.compile(r"[0-9a-f]{6}: [^|]*\|([0-9a-f]{4,}): (\S+) ?(.*)")
HEADING = re.compile(r"[0-9a-f]{6}: +\|\[[0-9a-f]+\] (.*)")
HANDLER = re.compile(r" {10}(\S+) -> 0x([0-9a-f]+)")
STARTS_SHAPE = re.compile("not-|cmp|long|double|mul-|goto|aget-wide|new-instance|move-object")
WRITES_NOTHING = ("if-", "goto", "return", "throw", "invoke", "fill", "monitor", "nop", "check-cast", "array-data")
NARROW_CONSTANTS = ("const/4", "const/16", "const", "const/high16")


@dataclass(frozen=True)
class Instruction:
    address: int
    name: str
    registers: list[int]
    text: str

    @property
    def target(self) -> int | None:
        is_jump = self.name.startswith(("if-", "goto"))
        return self.address + int(self.text.rsplit("// ", 1)[1], 16) if is_jump and "// " in self.text else None

    @property
    def written(self) -> list[int]:
        if not self.registers or self.name.startswith(WRITES_NOTHING) or re.search("put|switch", self.name):
            return []
        result = self.name.split("/")[0].split("-to-")[-1]
        is_wide = re.search("wide|long|double", result) and not self.name.startswith("cmp")
        return [self.registers[0], self.registers[0] + 1] if is_wide else self.registers[:1]


@dataclass
class Method:
    name: str
    is_static: bool
    registers: int
    ins: int
    code: list[Instruction] = field(default_factory=list)
    handlers: set[tuple[str, int]] = field(default_factory=set)


def read_methods(file: Path) -> Iterator[Method]:
    command = ["dexdump", "-d", str(file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as dump:
        method: Method | None = None
        facts: dict[str, str] = {}
        for line in dump.stdout or []:
            if (found := INSTRUCTION.match(line)) and method:
                registers = [int(number) for number in re.findall(r"\bv(\d+)\b", re.split(r'["L#]', found[3])[0])]
                method.code.append(Instruction(int(found[1], 16), found[2], registers, found[3]))
            elif found := HEADING.match(line):
                yield from filter(None, [method])
                method = Method(found[1], "STATIC" in facts["access"], int(facts["registers"]), int(facts["ins"]))
            elif (found := HANDLER.match(line)) and method:
                method.handlers.add((found[1], int(found[2], 16)))
            elif line.startswith(("      access ", "      registers ", "      ins ")):
                facts[line.split()[0]] = line.split(":", 1)[1]
        yield from filter(None, [method])
    if dump.returncode:
        raise subprocess.CalledProcessError(dump.returncode, command)


def reaches_arithmetic(register: int, after: list[Instruction]) -> bool:
    for other in after:
        sources = other.registers if "2addr" in other.name else other.registers[1:]
        if register in sources and re.match(r"(add|sub|mul|div|rem|neg)-double", other.name):
            return True
        if register in sources and other.name.startswith("move-wide"):
            register = other.registers[0]
        elif register in other.written or other.name.startswith(("invoke", "goto", "return", "throw")):
            break
    return False


def shapes_of_one(this: Instruction, after: list[Instruction], is_target: bool) -> Iterator[str]:
    """The shapes that start at `this`. Each test is a name and whether it applies."""
    name, registers, following = this.name, this.registers, after[0]
    sources = registers[1:]
    is_tested = [other.name.startswith("if-") and registers[:1] == other.registers[:1] for other in after]
    constants = next((count for count, other in enumerate(after) if other.name not in NARROW_CONSTANTS), 0)
    is_wide_arithmetic = re.match(r"(add|sub|mul|div|rem|and|or|xor|neg|not)-(long|double)", name)
    tests = {
        "not": name.startswith("not-"),
        "compare-two-branches": name == "cmp-long" and is_tested[:2] == [True, True],
        "fresh-double": name.endswith("to-double") and reaches_arithmetic(registers[0], after),
        "compare-over-operand": re.match(r"cmp.?-(long|double)", name)
        and any(registers[0] - source in (0, 1) for source in sources),
        "long-to-int-in-place": name == "long-to-int" and registers[0] == registers[1],
        "mul-2addr": name.startswith("mul-") and name.endswith("2addr"),
        "mul-over-second": name.startswith("mul-")
        and len(registers) == 3
        and registers[1] != registers[0] == registers[2],
        "constant-after-compare": name.startswith("cmp") and constants and is_tested[constants],
        "mul-long-at-target": is_target
        and name.startswith("mul-long")
        and following.name.startswith(("add-long", "sub-long"))
        and registers[0] in following.registers,
        "goto-next": name.startswith("goto") and this.target == following.address,
        "aget-wide-over-array": name == "aget-wide" and registers[0] == registers[1],
        "copied-new-string": name == "new-instance"
        and "Ljava/lang/String;" in this.text
        and following.name.startswith("move-object")
        and following.registers[1] == registers[0],
        "test-over-moved-source": name.startswith("move-object")
        and following.name == "instance-of"
        and following.registers == registers[::-1] != registers,
        "half-overlap": is_wide_arithmetic and any(abs(registers[0] - source) == 1 for source in sources),
    }
    yield from (shape for shape, applies in tests.items() if applies)


def shapes(method: Method) -> Iterator[str]:
    code = [
        instruction for instruction in method.code if not instruction.name.endswith("-data") or instruction.registers
    ]
    while code[-1].name == "nop":
        code.pop()
    at = {instruction.address: instruction for instruction in code}
    targets = {instruction.target for instruction in code}
    loop_heads = {jump.target for jump in code if jump.target is not None and jump.target <= jump.address}
    for position, this in enumerate(code[:-1]):
        is_target = this.address in targets and not code[position - 1].name.startswith("if-")
        if STARTS_SHAPE.search(this.name):
            yield from shapes_of_one(this, code[position + 1 : position + 33], is_target)
        following = code[position + 1]
        is_copy = following.name in ("move", "move/from16") and following.address not in targets
        if this.name in NARROW_CONSTANTS and is_copy and following.registers[1] == this.registers[0]:
            yield "moved-constant"
        if not method.is_static and method.registers - method.ins in this.written:
            yield "this-overwritten"
    # The listing does not give the targets of a switch.
    if not any(instruction.name.endswith("switch") for instruction in code):
        entered = targets | {address for _, address in method.handlers}
        for before, this in pairwise(code):
            if before.name.startswith(("goto", "return", "throw")) and this.address not in entered:
                yield "filler"
    if loop_heads and code[-1].name == "throw":
        yield "final-throw"
    if method.registers == method.ins and re.search(r"<init>:\(DDL[^;]*;\)", method.name):
        yield "forwarding-constructor"
    for address, classes in Counter(address for _, address in method.handlers).items():
        first = at.get(address)
        if first and first.name == "move-exception":
            yield from ["shared-move-exception"] * (classes - 1)
        elif first and first.name.startswith("if-") and address in loop_heads:
            yield "handler-at-loop-test"


def count(file: Path, min_sdk: int) -> Counter[tuple[str, str]]:
    """How often each method has each shape that matters from `min_sdk` up."""
    found = ((method.name, shape) for method in read_methods(file) for shape in shapes(method))
    return Counter(pair for pair in found if min_sdk <= LAST_LEVEL[pair[1]])
