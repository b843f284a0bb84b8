"""The built program and its IDL, installed as `moorlog.program`."""
