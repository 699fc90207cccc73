"""Fitting a JSON schema to a server's rules. It is pure, and each schema is fitted only once."""

from collections import Counter

import msgspec
from msgspec import structs

from modelwire._core.schema.standard import standardize
from modelwire._core.schema.walk import map_children, types_of, walk
from modelwire._core.support.sized_cache import SizedCache
from modelwire._core.value import JsonObject
from modelwire._wire.schemas import nodes
from modelwire._wire.schemas.dialects import CONSTRAINTS, SchemaRules
from modelwire._wire.schemas.merging import add_description, flatten_root, merge, push_into_branches
from modelwire._wire.schemas.names import safe_name
from modelwire._wire.schemas.nodes import Unenforceable
from modelwire._wire.schemas.offers import WRAPPER, Fitted, Use
from modelwire._wire.schemas.plain import needs_no_fitting
from modelwire._wire.schemas.references import (
    Definitions,
    as_schema,
    join_definitions,
    leads_to,
    split_definitions,
)

_MOST_EXPANSIONS = 2000
_SPARE_STEPS = 20_000
"""Nested unions can double at each level as they are rewritten, so the work has a bound."""
_BRANCHING = frozenset({"$ref", "allOf", "anyOf", "oneOf"})

_fitted: SizedCache[Fitted] = SizedCache()


def fit(encoded: bytes, rules: SchemaRules, use: Use) -> Fitted:
    """Fit a schema, given as JSON. Raises ValueError if it is malformed."""
    key = encoded, rules, use
    if (fitted := _fitted.get(key)) is None:
        fitted = _fit_anew(encoded, rules, use)
        _fitted.put(key, fitted, len(encoded))
    return fitted


def _fit_anew(encoded: bytes, rules: SchemaRules, use: Use) -> Fitted:
    original = msgspec.json.decode(encoded)
    if use == "parameters" and needs_no_fitting(original, rules):
        return Fitted(original)
    try:
        fitted = _Fitter(rules, most_steps=_SPARE_STEPS + len(encoded)).fit(original, use)
    except Unenforceable as reason:
        return Fitted(original, unenforceable=str(reason))
    except (TypeError, AttributeError):
        raise ValueError("a keyword of the JSON schema has a value of the wrong type") from None
    changed = fitted.schema != {key: value for key, value in original.items() if key != "$schema"}
    if not changed and not rules.plain_unions:
        return structs.replace(fitted, schema=original)
    return structs.replace(fitted, changed=changed and bool(original))


class _Fitter:
    """One run over one schema."""

    def __init__(self, rules: SchemaRules, most_steps: int) -> None:
        self._rules = rules
        self._steps_left = most_steps
        self._definitions: Definitions = {}
        self._expansions = 0
        self._uses_null = False

    def fit(self, original: JsonObject, use: Use) -> Fitted:
        rules = self._rules
        root, self._definitions = split_definitions(standardize(original))
        wrapped = False
        renamed = None
        if use == "parameters":
            root = self._parameters(root)
            renamed = _rename_parameters(root, rules)
        elif use == "object_output":
            root, wrapped = self._object_root(root)
        else:
            root = self._without_reference(root)
        root = self._node(root, frozenset())
        schema = join_definitions(root, self._fit_definitions(root))
        counts = _check_size(schema, rules) if rules.closed_objects else None
        return Fitted(schema, wrapped=wrapped, uses_null=self._uses_null, renamed=renamed, counts=counts)

    def _parameters(self, root: JsonObject) -> JsonObject:
        """Return a tool's parameters as the plain object that every server wants at the root."""
        if self._rules.closed_objects and root.keys() & {"anyOf", "oneOf"}:
            raise Unenforceable("its root is a union")
        root = flatten_root(root, self._definitions)
        if "object" not in (types_of(root) or ["object"]):
            raise ValueError(f"a tool's parameters are an object, not of type {root['type']!r}")
        root["type"] = "object"
        root.setdefault("properties", {})
        if self._rules.closed_objects:
            root.setdefault("additionalProperties", False)
        return root

    def _object_root(self, root: JsonObject) -> tuple[JsonObject, bool]:
        """Return an output schema with an object at its root, and whether it had to be put in one."""
        root = self._without_reference(root)
        is_object = root.get("type", "object" if "properties" in root else None) == "object"
        if is_object and not root.keys() & _BRANCHING:
            # Servers that build a grammar take an empty `properties` to allow only `{}`.
            any_keys = {} if "properties" in root else {"properties": {}, "additionalProperties": True}
            return flatten_root({**any_keys, **root, "type": "object"}, self._definitions), False
        wrapper = {"type": "object", "properties": {WRAPPER: root}, "required": [WRAPPER]}
        return {**wrapper, "additionalProperties": False}, True

    def _without_reference(self, root: JsonObject) -> JsonObject:
        """Write out a root that is a reference. It could not stand alone beside the definitions."""
        root = dict(root)
        expanding: frozenset[str] = frozenset()
        while "$ref" in root:
            root, expanding = self._expand(root, expanding)
        return root

    def _fit_definitions(self, root: JsonObject) -> Definitions:
        """Fit the definitions that the fitted root still uses."""
        rules = self._rules
        fitted: Definitions = {}
        pending = [root] if self._definitions else []
        while pending:
            for node in walk(pending.pop()):
                if (reference := node.get("$ref")) and reference not in fitted:
                    fitted[reference] = self._node(self._definitions[reference], frozenset({reference}))
                    pending.append(fitted[reference])
        for reference, definition in fitted.items():
            if not rules.recursion and leads_to(definition, reference, fitted):
                raise Unenforceable("it holds itself")
            if not rules.required_recursion:
                _make_recursion_optional(reference, fitted)
        return fitted

    def _node(self, node: JsonObject, expanding: frozenset[str]) -> JsonObject:
        """Fit a schema and all inside it. `expanding` holds the references that were inlined above it."""
        rules = self._rules
        self._steps_left -= 1
        if self._steps_left < 0:
            error = Unenforceable if rules.closed_objects else ValueError
            raise error("the schema grows too large when its unions are written in the server's form")
        node = dict(node)
        if rules.plain_unions:
            node, expanding = self._simplify(node, expanding)
            nodes.add_type(node, rules)
            if "anyOf" in node:
                node = push_into_branches(node)
        nodes.fit_array(node, rules)
        nodes.fit_object(node, rules)
        if rules.all_required and "object" in types_of(node):
            self._uses_null |= nodes.require_all(node)
        nodes.fit_keywords(node, rules)
        node = map_children(node, lambda child: self._node(child, expanding))
        if rules.bare_references and "$ref" in node and len(node) > 1:
            link = {"$ref": node.pop("$ref")}
            holder = "allOf" if "anyOf" in node else "anyOf"
            node[holder] = [link, *node.get(holder, ())]
        return nodes.use_nullable(node) if rules.nullable_keyword else node

    def _simplify(self, node: JsonObject, expanding: frozenset[str]) -> tuple[JsonObject, frozenset[str]]:
        """Return a schema that is one shape, one reference, or an `anyOf` with rules for its branches."""
        inlines_all = "$ref" not in self._rules.keywords
        while True:
            if "$ref" in node and (inlines_all or len(node.keys() & CONSTRAINTS) > 1):
                node, expanding = self._expand(node, expanding)
            elif "anyOf" in node:
                return node, expanding
            elif "oneOf" in node:
                node["anyOf"] = node.pop("oneOf")
            elif "allOf" in node:
                parts = node.pop("allOf")
                for part in parts:
                    node = merge(node, as_schema(part))
            else:
                return node, expanding

    def _expand(self, node: JsonObject, expanding: frozenset[str]) -> tuple[JsonObject, frozenset[str]]:
        """Put a definition in the place of the reference to it, unless that would never end."""
        reference = node.pop("$ref")
        definition = self._definitions[reference]
        self._expansions += 1
        if reference not in expanding and self._expansions <= _MOST_EXPANSIONS:
            return merge(node, definition), expanding | {reference}
        if self._rules.closed_objects:
            raise Unenforceable("it holds itself, or is too large to write out")
        return merge(node, {"type": definition["type"]} if "type" in definition else {}), expanding


def _rename_parameters(root: JsonObject, rules: SchemaRules) -> dict[str, str] | None:
    pattern = rules.parameter_name
    properties = root["properties"]
    if pattern is None or all(map(pattern.fullmatch, properties)):
        return None
    renamed = {name: safe_name(name, properties) for name in properties if not pattern.fullmatch(name)}
    root["properties"] = {renamed.get(name, name): schema for name, schema in properties.items()}
    if "required" in root:
        root["required"] = [renamed.get(name, name) for name in root["required"]]
    return renamed


def _make_recursion_optional(reference: str, definitions: Definitions) -> None:
    """Stop requiring the properties through which a definition holds itself, and ask for them in words."""
    for node in walk(definitions[reference]):
        properties = node.get("properties", {})
        required = node.get("required", [])
        looping = [n for n in required if leads_to(as_schema(properties.get(n, {})), reference, definitions)]
        if looping:
            node["required"] = [name for name in required if name not in looping]
            add_description(node, f"Always include {', '.join(looping)}.")


def _check_size(schema: JsonObject, rules: SchemaRules) -> Counter[str]:
    """Count what servers limit, and raise if this schema alone has too much."""
    counts: Counter[str] = Counter()
    for node in walk(schema):
        properties = node.get("properties", {})
        counts["properties"] += len(properties)
        counts["enum values"] += len(node.get("enum", ()))
        counts["optional properties"] += len(properties.keys() - set(node.get("required", ())))
        counts["unions"] += "anyOf" in node or len(types_of(node)) > 1
    counts["levels of nesting"] = _depth(schema)
    limits = {
        "properties": rules.most_properties,
        "enum values": rules.most_enum_values,
        "levels of nesting": rules.deepest,
    }
    for what, limit in limits.items():
        if limit is not None and counts[what] > limit:
            raise Unenforceable(f"it has more than {limit} {what}")
    return counts


def _depth(node: JsonObject) -> int:
    """Return how deeply objects are nested. A reference is not followed."""
    children: list[JsonObject] = []
    map_children(node, children.append)
    return ("properties" in node) + max(map(_depth, children), default=0)
