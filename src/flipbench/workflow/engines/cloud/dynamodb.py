"""The state table in DynamoDB."""

import time
from typing import Any

from flipbench.aws import sdk
from flipbench.core.state.table import Anything, Conflict, Write

_RACES = ("ConditionalCheckFailed", "TransactionConflict")


class DynamoTable:
    def __init__(self, name: str) -> None:
        self._name = name

    def get(self, partition: str, key: str) -> str | None:
        reply = sdk.client("dynamodb").get_item(TableName=self._name, Key=_key(partition, key), ConsistentRead=True)
        return str(reply["Item"]["v"]["S"]) if "Item" in reply else None

    def query(
        self, partition: str, *, after: str | None = None, limit: int | None = None, descending: bool = False
    ) -> list[tuple[str, str]]:
        beyond = f" AND sk {'<' if descending else '>'} :after" if after else ""
        request = {
            "TableName": self._name,
            "KeyConditionExpression": f"pk = :partition{beyond}",
            "ExpressionAttributeValues": {":partition": {"S": partition}} | ({":after": {"S": after}} if after else {}),
            "ScanIndexForward": not descending,
            "ConsistentRead": True,
        }
        rows: list[tuple[str, str]] = []
        # A page ends at 1 MB, however many rows were asked for.
        while limit is None or len(rows) < limit:
            page = sdk.client("dynamodb").query(**request, **({"Limit": limit - len(rows)} if limit else {}))
            rows += ((item["sk"]["S"], item["v"]["S"]) for item in page["Items"])
            if "LastEvaluatedKey" not in page:
                break
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]
        return rows

    def back_off(self, seconds: float) -> None:
        time.sleep(seconds)

    def write(self, *writes: Write) -> None:
        dynamodb = sdk.client("dynamodb")
        actions = [("Delete" if write.value is None else "Put", self._request(write)) for write in writes]
        try:
            if len(actions) > 1:
                dynamodb.transact_write_items(TransactItems=[{verb: request} for verb, request in actions])
            else:
                for verb, request in actions:
                    (dynamodb.put_item if verb == "Put" else dynamodb.delete_item)(**request)
        except dynamodb.exceptions.ClientError as error:
            reasons = [reason.get("Code") for reason in error.response.get("CancellationReasons", [])]
            if any(code in _RACES for code in (sdk.error_code(error).removesuffix("Exception"), *reasons)):
                raise Conflict from None
            raise

    def _request(self, write: Write) -> dict[str, Any]:
        key = _key(write.partition, write.key)
        request: dict[str, Any] = {"TableName": self._name}
        request |= {"Key": key} if write.value is None else {"Item": key | {"v": {"S": write.value}}}
        if write.expect is None:
            request["ConditionExpression"] = "attribute_not_exists(pk)"
        elif not isinstance(write.expect, Anything):
            request["ConditionExpression"] = "v = :expected"
            request["ExpressionAttributeValues"] = {":expected": {"S": write.expect}}
        return request


def _key(partition: str, key: str) -> dict[str, dict[str, str]]:
    return {"pk": {"S": partition}, "sk": {"S": key}}
