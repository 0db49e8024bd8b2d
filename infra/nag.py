"""cdk-nag's rules stop a deployment unless they are met, or waived with a reason."""

from collections.abc import Iterable

from aws_cdk import Acknowledgment, App, Stack, Validations
from aws_cdk import aws_iam as iam
from cdk_nag import AwsSolutionsChecks
from constructs import IConstruct


def checked_app(outdir: str | None = None) -> App:
    app = App(outdir=outdir)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    return app


def waive(scope: IConstruct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def waive_wildcards(scope: IConstruct, statements: Iterable[iam.PolicyStatement], reason: str) -> None:
    """Waives each resource with a `*` by name, as cdk-nag requires. An action with a `*` is still refused."""
    resolve = Stack.of(scope).resolve
    resources = {_as_nag_writes(resolve(resource)) for statement in statements for resource in statement.resources}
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
    return str(value)
