version: v2
clean: true
plugins:
  - local: .bin/protoc-gen-go
    out: pkg/pb
    opt: module=github.com/shipyard-dev/shipyard/pkg/pb
  - local: .bin/protoc-gen-go-grpc
    out: pkg/pb
    opt: module=github.com/shipyard-dev/shipyard/pkg/pb
