#!/usr/bin/env python3
"""Prints the results of a loop, read as JSON, one on a line, without what differs from cluster to cluster."""

import json
import re
import sys

NOISE = """item ansible_loop_var invocation diff deprecations warnings failed duration uid resourceVersion
    creationTimestamp deletionTimestamp managedFields clusterIP clusterIPs updated
    ansible_parsed changed_when_result warning"""
REFUSAL = ("error", "reason", "status")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def steady(value: object, skipped: set[str]) -> object:
    if isinstance(value, list):
        return [steady(item, skipped) for item in value]
    if not isinstance(value, dict):
        return value
    is_object = "metadata" in value
    return {
        key: "..." if key == LAST_APPLIED else steady(item, skipped)
        for key, item in value.items()
        if key not in skipped
        and item is not None
        and not (is_object and key == "status" and item not in ("Success", "Failure"))
    }


def main() -> None:
    skipped = {*NOISE.split(), *sys.argv[1:]}
    for result in json.load(sys.stdin):
        outcome = json.dumps(steady(result, skipped), sort_keys=True)
        if result.get("failed"):
            outcome = " ".join(["failed", *(f"{key}={result[key]}" for key in REFUSAL if key in result)])
        task = json.dumps(result["item"], sort_keys=True)[:120]
        print(task, "=>", re.sub(r"(made-|with actual )\w{3,}", r"\1?", outcome))


main()
