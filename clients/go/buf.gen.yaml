# clients/go/run runs this.
version: v2
clean: true
managed:
  enabled: true
  override:
    - file_option: go_package
      value: slotproof/v1;slotproofv1
inputs:
  - directory: ../../proto
plugins:
  - local: protoc-gen-go
    out: gen/src
  - local: protoc-gen-go-grpc
    out: gen/src
