"""The built-in step types. They use only `flowtool.step`, as any plug-in would."""
