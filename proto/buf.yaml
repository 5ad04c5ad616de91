version: v2
modules:
  - path: .
    # These declare other projects' protocols, whose names are not ours to choose.
    excludes: [pulumi, terraform]
lint:
  use: [STANDARD]
  except: [SERVICE_SUFFIX]
breaking:
  use: [FILE]
