"""Usage: public_api.py OLD_MANIFEST OLD_JSON NEW_MANIFEST NEW_JSON. Checks that a crate's public API only grew.

It reads rustdoc's JSON into facts that a program may rely on, such as a function's signature, a trait that a type
implements, or the complete list of an enum's variants. Every fact of the old crate must be a fact of the new one.

It also reports a changed signature that breaks no caller, such as a parameter that became generic. Add such a line to
`COMPATIBLE_CHANGES`. A break that users gain by goes in `DELIBERATE_BREAKS`, with its step in the changelog.
"""

import json
import sys
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

Item = dict[str, Any]

# Facts that no longer hold to the letter, though every program still compiles, as when a parameter becomes generic.
# Give a comment for each, and empty the set at a release.
COMPATIBLE_CHANGES: set[str] = set()
# Facts that were given up, each with words of its upgrade step in CHANGELOG.md. Empty this at a release too.
DELIBERATE_BREAKS = {
    # The response now holds a map of comparisons, and prost derives these traits only for messages without one.
    f"crate::client::ImportModelResponse implements core::{trait}": "`client::ImportModelResponse`"
    for trait in ("cmp::Eq", "hash::Hash", "marker::Copy")
}
# A program cannot name these on stable Rust.
UNSTABLE_TRAITS = {"Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}


def kind_and_details(item: Item) -> tuple[str, Any]:
    return next(iter(item["inner"].items()))


def is_exhaustive(item: Item) -> bool:
    return "non_exhaustive" not in item["attrs"]


class Api:
    def __init__(self, manifest: str, rustdoc_json: str, preferred_paths: Collection[str] = ()) -> None:
        """An item with several public paths is called by one of `preferred_paths`, if it has one."""
        self.features = tomllib.loads(Path(manifest).read_text())["features"]
        self.crate = json.loads(Path(rustdoc_json).read_text())
        self.exports = dict(self.exports_of(self.item(self.crate["root"]), "crate"))
        self.names: dict[int, str] = {}
        for path in sorted(self.exports, key=lambda path: (path not in preferred_paths, path)):
            self.names.setdefault(self.exports[path], path)

    def item(self, number: int) -> Item:
        return self.crate["index"][str(number)]

    def exports_of(self, module: Item, prefix: str) -> Iterator[tuple[str, int]]:
        """The path and the number of each item in a module, and in the modules below it."""
        for member in map(self.item, module["inner"]["module"]["items"]):
            export = member["inner"].get("use", member)
            target = self.crate["index"].get(str(export["id"]))
            if export.get("is_glob"):
                yield from self.exports_of(target, prefix)
                continue
            path = f"{prefix}::{export['name']}"
            yield path, export["id"]
            if target and "module" in target["inner"]:
                yield from self.exports_of(target, path)

    def name(self, number: int) -> str:
        return self.names.get(number) or "::".join(self.crate["paths"][str(number)]["path"])

    def text(self, value: Any) -> str:
        """Part of a declaration, with paths in place of the items' numbers, which differ from build to build."""
        if isinstance(value, list):
            return ", ".join(map(self.text, value))
        if not isinstance(value, dict):
            return str(value)
        if "id" in value:
            return self.name(value["id"]) + self.text(value["args"] or "")
        parts = {key: self.text(part) for key, part in value.items() if part}
        return " ".join(f"{key}({part})" for key, part in parts.items() if part)

    def facts(self) -> Iterator[str]:
        for feature, enabled in self.features.items():
            yield f"the feature {feature} exists"
            yield from (f"the feature {feature} enables {other}" for other in enabled if other in self.features)
        for path, number in self.exports.items():
            if str(number) in self.crate["index"]:
                yield from self.item_facts(path, self.item(number))
            else:
                yield f"{path} is {'::'.join(self.crate['paths'][str(number)]['path'])}"

    def item_facts(self, path: str, item: Item) -> Iterator[str]:
        kind, details = kind_and_details(item)
        if kind == "module":
            yield f"{path} is a module"
        elif kind == "function":
            yield from self.function_facts(path, details)
        elif kind in ("constant", "assoc_const"):
            yield f"{path} is a constant of {self.text(details['type'])}"
        elif kind == "variant":
            yield from self.field_facts(path, item)
        elif kind == "trait":
            yield from self.trait_facts(path, details)
        elif kind in ("struct", "enum"):
            yield f"{path} is a public {kind} {self.text(details['generics'])}"
            yield from self.field_facts(path, item) if kind == "struct" else self.variant_facts(path, item)
            for block in map(self.item, details["impls"]):
                yield from self.impl_facts(block["inner"]["impl"])
        else:
            yield f"{path} is a public {kind} {self.text(details)}"

    def member_facts(self, path: str, numbers: list[int]) -> Iterator[str]:
        for member in map(self.item, numbers):
            yield from self.item_facts(f"{path}::{member['name']}", member)

    def function_facts(self, path: str, function: Item) -> Iterator[str]:
        # A caller can see the name of no parameter but `self`.
        inputs = [{"self": given} if name == "self" else given for name, given in function["sig"]["inputs"]]
        header = function["header"] | {"is_const": False}
        signature = {"inputs": inputs, "output": function["sig"]["output"], **header, **function["generics"]}
        yield f"{path} is a function with {self.text(signature)}"
        if function["header"]["is_const"]:
            yield f"{path} is const"

    def field_facts(self, path: str, item: Item) -> Iterator[str]:
        """The facts of a struct or a variant. A private field is null in a tuple, and is left out otherwise."""
        shape = kind_and_details(item)[1]["kind"]
        if isinstance(shape, str):
            form, fields, has_private = "no fields", [], False
        elif "tuple" in shape:
            form, fields, has_private = "a tuple", [n for n in shape["tuple"] if n is not None], None in shape["tuple"]
        else:
            (named,) = shape.values()
            form, fields, has_private = "named fields", named["fields"], named["has_stripped_fields"]
        yield f"{path} exists"
        yield from self.member_facts(path, fields)
        if is_exhaustive(item) and not has_private:
            yield f"{path} is built from {form} {sorted(self.item(field)['name'] for field in fields)}"

    def variant_facts(self, path: str, item: Item) -> Iterator[str]:
        enum = item["inner"]["enum"]
        variants = [self.item(number) for number in enum["variants"]]
        yield from self.member_facts(path, enum["variants"])
        if is_exhaustive(item) and not enum["has_stripped_variants"]:
            yield f"{path} has only the variants {sorted(variant['name'] for variant in variants)}"
        if all(variant["inner"]["variant"]["kind"] == "plain" for variant in variants):
            value = -1
            for variant in variants:
                stated = variant["inner"]["variant"]["discriminant"]
                value = int(stated["value"]) if stated else value + 1
                yield f"{path}::{variant['name']} casts to {value}"

    def trait_facts(self, path: str, trait: Item) -> Iterator[str]:
        yield f"{path} is a trait with {self.text(trait | {'items': None, 'implementations': None})}"
        yield from self.member_facts(path, trait["items"])
        members = map(self.item, trait["items"])
        required = [member["name"] for member in members if not kind_and_details(member)[1].get("has_body")]
        yield f"{path} requires only {sorted(required)}"

    def impl_facts(self, block: Item) -> Iterator[str]:
        subject = self.text(block["for"].get("resolved_path") or block["for"])
        if bounds := self.text(block["generics"]):
            subject += f" with {bounds}"
        if not block["trait"]:
            yield from self.member_facts(subject, block["items"])
            return
        is_unstable = self.name(block["trait"]["id"]).rpartition("::")[2] in UNSTABLE_TRAITS
        if not (is_unstable or block["blanket_impl"] or block["is_negative"]):
            fact = f"{subject} implements {self.text(block['trait'])}"
            yield fact
            types = [number for number in block["items"] if "assoc_type" in self.item(number)["inner"]]
            yield from self.member_facts(fact, types)


def main() -> None:
    old = Api(sys.argv[1], sys.argv[2])
    new = Api(sys.argv[3], sys.argv[4], preferred_paths=set(old.names.values()))
    if not old.exports:
        sys.exit("rustdoc's JSON shows no public item")
    promised = set(old.facts())
    broken = sorted(promised - set(new.facts()) - COMPATIBLE_CHANGES)
    changelog = Path("CHANGELOG.md").read_text()
    announced = {fact for fact, step in DELIBERATE_BREAKS.items() if step in changelog}
    for fact in broken:
        print(f"no longer true{', as the changelog says' if fact in announced else ''}: {fact}")
    print(f"{len(promised) - len(broken)} of {len(promised)} facts about the released API hold")
    sys.exit(bool(set(broken) - announced))


if __name__ == "__main__":
    main()
