"""EventBridge Scheduler. moto takes any expression, and never delivers."""

import json
import re
import zoneinfo

from tests.doubles.aws import Refusal

_RATE = re.compile(r"rate\([1-9][0-9]* (minute|hour|day)s?\)")
# Each field of a cron expression: its values, and the forms that stand alone, in which {} is a value.
_FIELDS = [
    (range(60), []),
    (range(24), []),
    (range(1, 32), [r"\?", "LW?", "{}W"]),
    ([*range(1, 13), *["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]], []),
    ([*range(1, 8), *["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]], [r"\?", "L", "{}L", "{}#[1-5]"]),
    (range(1970, 2200), []),
]


def _is_expression(text):
    if not (cron := re.fullmatch(r"cron\((.*)\)", text)):
        return bool(_RATE.fullmatch(text))
    parts = cron[1].split(" ")
    if len(parts) != len(_FIELDS) or (parts[2] == "?") == (parts[4] == "?"):
        return False
    for part, (values, alone) in zip(parts, _FIELDS, strict=True):
        value = f"0?({'|'.join(map(str, values))})"
        item = rf"(\*|{value}(-{value})?)(/[1-9][0-9]?)?"
        if not any(re.fullmatch(form, part) for form in [f"{item}(,{item})*", *(f.format(value) for f in alone)]):
            return False
    return True


class Scheduler:
    service = "scheduler"

    def __init__(self, group):
        self.group, self.schedules = group, {}

    def CreateSchedule(self, request):
        if self._checked(request) in self.schedules:
            raise Refusal("ConflictException")
        return self._keep(request)

    def UpdateSchedule(self, request):
        if self._checked(request) not in self.schedules:
            raise Refusal("ResourceNotFoundException")
        return self._keep(request)

    def DeleteSchedule(self, request):
        if request.get("GroupName") != self.group or self.schedules.pop(request["Name"], None) is None:
            raise Refusal("ResourceNotFoundException")
        return {}

    def delivery(self, name, scheduled_at):
        """The event that its target gets."""
        text = self.schedules[name]["Target"]["Input"]
        return json.loads(text.replace("<aws.scheduler.scheduled-time>", scheduled_at))

    def _checked(self, request):
        if request.get("GroupName") != self.group:
            raise Refusal("ResourceNotFoundException", "No such schedule group")
        expression, target = request["ScheduleExpression"], request["Target"]
        sound = {
            "Name": re.fullmatch(r"[0-9a-zA-Z\-_.]{1,64}", request["Name"]),
            "Schedule Expression": len(expression) <= 256 and _is_expression(expression),
            "timezone": request.get("ScheduleExpressionTimezone", "UTC") in zoneinfo.available_timezones(),
            "FlexibleTimeWindow": request["FlexibleTimeWindow"] == {"Mode": "OFF"},
            "RoleArn": re.fullmatch(r"arn:aws(-[a-z]+)?:iam::\d{12}:role/[\w+=,.@/-]+", target["RoleArn"]),
            "Arn": re.fullmatch(r"arn:aws:lambda:[a-z0-9-]+:\d{12}:function:[\w-]+", target["Arn"]),
            "Input": len(target["Input"].encode()) <= 256 * 1024 and json.loads(target["Input"]),
            "RetryPolicy": 60 <= target.get("RetryPolicy", {}).get("MaximumEventAgeInSeconds", 60) <= 86400,
        }
        for field, fine in sound.items():
            if not fine:
                raise Refusal("ValidationException", f"Invalid {field}.")
        return request["Name"]

    def _keep(self, request):
        self.schedules[request["Name"]] = request
        return {"ScheduleArn": f"arn:aws:scheduler:us-east-1:123456789012:schedule/{self.group}/{request['Name']}"}
