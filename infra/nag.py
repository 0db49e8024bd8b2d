"""cdk-nag's rules stop a synthesis unless they are met, or waived with a reason."""

import json
from collections.abc import Iterable

from aws_cdk import Acknowledgment, App, DefaultStackSynthesizer, Stack, Validations
from aws_cdk import aws_iam as iam
from cdk_nag import AwsSolutionsChecks
from constructs import IConstruct


def checked_app(outdir: str) -> App:
    """Returns an app whose templates need no bootstrap."""
    synthesizer = DefaultStackSynthesizer(generate_bootstrap_version_rule=False)
    app = App(outdir=outdir, default_stack_synthesizer=synthesizer, analytics_reporting=False)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    return app


def waive(scope: IConstruct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def waive_conditions(stack: Stack) -> None:
    """Waives what the CDK's own validator finds by following the branch of an `Fn::If` that is not taken."""
    reason = "The value is used only under its condition. cfn-lint, which follows conditions, checks this."
    for rule in ("E1151", "F3033", "W1001"):
        Validations.of(stack).acknowledge(Acknowledgment(id=f"CloudFormation-Validate::{rule}", reason=reason))


def waive_wildcards(scope: IConstruct, statements: Iterable[iam.PolicyStatement], reason: str) -> None:
    """Waives each resource with a `*` by name, as cdk-nag requires. An action with a `*` is still refused."""
    resolve = Stack.of(scope).resolve
    written = [resolve(statement.resources) for statement in statements]
    # A list that CloudFormation computes is one expression.
    resources = {_as_nag_writes(each) for value in written for each in (value if isinstance(value, list) else [value])}
    for resource in sorted(resources):
        if "*" in resource:
            waive(scope, f"IAM5[Resource::{resource}]", reason)


def _as_nag_writes(value: object) -> str:
    match value:
        case {"Fn::Join": [str(separator), list(parts)]}:
            return separator.join(map(_as_nag_writes, parts))
        case {"Fn::GetAtt": [name, attribute]}:
            return f"<{name}.{attribute}>"
        case {"Ref": name}:
            return f"<{name}>"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
