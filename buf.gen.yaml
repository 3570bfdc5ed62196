version: v2
plugins:
  - protoc_builtin: python
    protoc_path: [python, -m, grpc_tools.protoc]
    out: clients/python
  - local: protoc-gen-mypy
    opt: quiet
    out: clients/python
  - local: protoc-gen-mypy_grpc
    opt: quiet
    out: clients/python
