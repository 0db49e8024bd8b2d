"""The pure logic of flipbench. Nothing in here reaches AWS, a clock, a file or a process."""
