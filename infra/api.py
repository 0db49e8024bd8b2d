"""The front door: API Gateway checks the signature and the rate, and the function does the rest."""

from http import HTTPStatus

from aws_cdk import aws_apigateway as gateway
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from flipbench.core.study.document import MAX_BYTES
from infra.nag import waive, waive_wildcards
from infra.names import Names, arn

_STAGE = "api"
_ITS_OWN_WORDS = "$context.error.messageString"
# The gateway's own refusals, in the same form as the function's.
_REFUSALS = {
    "MISSING_AUTHENTICATION_TOKEN": (403, '"Sign the request with AWS credentials, for the service execute-api."'),
    "ACCESS_DENIED": (403, _ITS_OWN_WORDS),
    "INVALID_SIGNATURE": (403, _ITS_OWN_WORDS),
    "EXPIRED_TOKEN": (403, '"The AWS credentials have expired. Sign in again."'),
    "THROTTLED": (429, '"There were too many requests. Wait a second, and try again."'),
    "REQUEST_TOO_LARGE": (413, f'"The request is too large. Send a study of at most {MAX_BYTES // 1024} KiB."'),
    "INTEGRATION_TIMEOUT": (504, '"The service took too long. Try again."'),
}


class Api(Construct):
    def __init__(self, scope: Construct, names: Names, function: lambda_.Function) -> None:
        super().__init__(scope, "Api")
        self._api = gateway.LambdaRestApi(
            self,
            "Gateway",
            rest_api_name=names.stack,
            handler=function,
            integration_options=gateway.LambdaIntegrationOptions(allow_test_invoke=False),
            endpoint_types=[gateway.EndpointType.REGIONAL],
            default_method_options=gateway.MethodOptions(authorization_type=gateway.AuthorizationType.IAM),
            deploy_options=gateway.StageOptions(stage_name=_STAGE, throttling_rate_limit=20, throttling_burst_limit=40),
            cloud_watch_role=False,
        )
        # The stack has its own output for the address, under a name that does not change.
        self._api.node.try_remove_child("Endpoint")
        self.url = self._api.url
        self._answer_with_problems(function.log_group.log_group_name)

        self.read_only_policy = self._policy(
            "ReadOnlyPolicy", "Read flipbench studies, and check plans", ("GET", "/*"), ("POST", "/plans")
        )
        self.submitter_policy = self._policy(
            "SubmitterPolicy",
            "Start, cancel, schedule and read flipbench studies",
            ("GET", "/*"),
            ("POST", "/*"),
            ("PUT", "/schedules/*"),
            ("DELETE", "/schedules/*"),
        )
        # So that `flipbench run` finds this address.
        finding = iam.PolicyStatement(
            actions=["cloudformation:DescribeStacks"], resources=[arn("cloudformation", f"stack/{names.stack}/*")]
        )
        self.submitter_policy.add_statements(finding)
        waive_wildcards(self.submitter_policy, [finding], "A stack's ARN ends in an id of CloudFormation's own.")
        self.deleter_policy = self._policy(
            "DeleterPolicy", "Delete flipbench studies, with their results", ("DELETE", "/studies/*")
        )
        logging = "Gateway logs need a role that is set for the whole account, which this stack must not replace."
        waive(self._api, "APIG1", logging)
        waive(self._api, "APIG6", logging)
        waive(self._api, "APIG2", "The function validates every request, and names the field at fault.")
        waive(self._api, "APIG3", "Only signed callers get in, and a web ACL is billed while idle.")
        waive(self._api, "COG4", "Callers are authorized by IAM.")

    def _policy(self, name: str, description: str, *routes: tuple[str, str]) -> iam.ManagedPolicy:
        resources = [self._api.arn_for_execute_api(method, path, _STAGE) for method, path in routes]
        statement = iam.PolicyStatement(actions=["execute-api:Invoke"], resources=resources)
        policy = iam.ManagedPolicy(self, name, description=description, statements=[statement])
        waive_wildcards(policy, [statement], "The routes hold the ids of studies.")
        return policy

    def _answer_with_problems(self, log_group: str) -> None:
        bodies = {
            kind: f'{{"title": "{HTTPStatus(status).phrase}", "status": {status}, "detail": {detail}}}'
            for kind, (status, detail) in _REFUSALS.items()
        }
        bodies["DEFAULT_4XX"] = f'{{"title": "Refused by the gateway", "detail": {_ITS_OWN_WORDS}}}'
        failed = f"The api function crashed, could not start or was throttled. See its log: aws logs tail {log_group}"
        bodies["DEFAULT_5XX"] = f'{{"title": "The service failed", "status": 502, "detail": "{failed}"}}'
        for kind, body in bodies.items():
            self._api.add_gateway_response(
                kind.title(),
                type=gateway.ResponseType.of(kind),
                response_headers={"Content-Type": "'application/problem+json'"},
                templates={"application/json": body},
            )
