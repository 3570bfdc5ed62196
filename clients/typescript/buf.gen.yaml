# scripts/generate-stubs runs this from the top of the repository.
version: v2
clean: true
plugins:
  - local: clients/typescript/node_modules/.bin/protoc-gen-es
    opt: [target=ts, import_extension=js]
    out: clients/typescript/src/gen
