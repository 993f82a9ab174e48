name: Bug report
description: A crash, wrong text, or an error that should not happen
body:
  - type: textarea
    id: what
    attributes:
      label: What happened
      description: The command that you ran, what it gave and what you expected.
    validations:
      required: true
  - type: textarea
    id: check
    attributes:
      label: Output of sensevox check
      description: Run `sensevox check` with the model, backend and device options of the command that went wrong.
      render: text
    validations:
      required: true
  - type: textarea
    id: log
    attributes:
      label: Log
      description: For a crash or a hang, run the command again with `--serial` and paste the last twenty lines.
      render: text
  - type: textarea
    id: media
    attributes:
      label: The recording
      description: If only some files go wrong, attach a short one that you may share, or paste what `ffprobe` says of it.
