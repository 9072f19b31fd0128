version: v2
clean: true
plugins:
  - local: .bin/protoc-gen-go
    out: pkg/pb
    opt: module=github.com/shipyard-dev/shipyard/pkg/pb
  - local: .bin/protoc-gen-go-grpc
    out: pkg/pb
    opt: module=github.com/shipyard-dev/shipyard/pkg/pb
  - local: .bin/protoc-gen-grpc-gateway
    out: services/front/internal/gen
    strategy: all
    opt:
      - module=github.com/shipyard-dev/shipyard/pkg/pb
      - grpc_api_configuration=proto/http.yaml
      - standalone=true
  - local: .bin/protoc-gen-openapiv2
    out: services/front/internal/gen
    strategy: all
    opt:
      - grpc_api_configuration=proto/http.yaml
      - openapi_configuration=proto/openapi.yaml
      - allow_merge=true
      - merge_file_name=shipyard
      - json_names_for_fields=false
      - disable_service_tags=true
