import pytest


class Switch:
    """A value in a file, with the hooks that read and set it. Each change is noted in `log`."""

    def __init__(self, folder):
        self.file, self.log, self.broken = folder / "value", folder / "log", folder / "broken"
        self.file.write_text("original")
        self.log.touch()
        setting = (
            'test ! -e broken && printf %s "$FLIPBENCH_VALUE" > value && echo "$(date +%s.%N) $(cat value)" >> log'
        )
        self.keys = {
            "hooks": {"mode": {"get": "cat value", "set": setting}},
            "arms": [{"name": name, "settings": {"hook.mode": name}} for name in ("a", "b")],
        }

    @property
    def value(self):
        return self.file.read_text()

    def value_at(self, moment):
        changes = [line.split() for line in self.log.read_text().splitlines()]
        return ["original", *(value for at, value in changes if float(at) <= moment)][-1]


@pytest.fixture
def switch(tmp_path):
    return Switch(tmp_path)
