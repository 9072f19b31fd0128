package wide

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// do times one step of an operation.
func (w *world) do(step string) (time.Duration, error) {
	kind, rest, _ := strings.Cut(w.expand(step), " ")
	name, arguments, _ := strings.Cut(rest, " ")
	if name == "run" || name == "shipyard_run" {
		w.must(os.RemoveAll(w.scratch + "/id")) // Docker's stand-in cannot replace a container.
	}
	var err error
	start := time.Now()
	switch kind {
	case "!":
		took, err := w.do(rest)
		if err == nil {
			return took, errors.New("it was not refused")
		}
		return took, nil
	case "cli":
		err = w.cli(rest)
	case "local":
		err = w.cli("SHIPYARD_HOME=" + w.server.Home + " " + rest)
	case "fresh":
		err = w.cli("SHIPYARD_HOME=" + w.TempDir() + " " + rest)
	case "start":
		return w.start(rest)
	case "restart":
		w.must(w.server.Signal(syscall.SIGTERM))
		start = time.Now()
		w.server.Start()
	case "rpc":
		var responses []proto.Message
		responses, err = w.rpc(name, arguments)
		for _, response := range responses {
			if gate, ok := response.(interface{ GetGateId() string }); ok && gate.GetGateId() != "" {
				w.started, w.known["STARTED"] = append(w.started, gate.GetGateId()), gate.GetGateId()
			}
		}
	case "mcp":
		var result *mcp.CallToolResult
		params := &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}
		if result, err = w.assistant.CallTool(w.Context(), params); err == nil && result.IsError {
			err = fmt.Errorf("%.500v", result.Content[0])
		}
	default:
		err = errors.New("unknown kind of step")
	}
	return time.Since(start), err
}

func (w *world) args(line string) []string {
	return append(w.variables[:len(w.variables):len(w.variables)], strings.Fields(line)...)
}

func (w *world) cli(line string) error {
	outcome := harness.Run(w, w.dir, w.args(line)...)
	if outcome.Code != 0 {
		return fmt.Errorf("%s: exit code %d: %.500s %.500s", line, outcome.Code, outcome.Stdout, outcome.Stderr)
	}
	return nil
}

// start times a server until it says where it listens.
func (w *world) start(line string) (time.Duration, error) {
	cmd := harness.Command(w.dir, w.args(line+" --json")...)
	out, err := cmd.StdoutPipe()
	w.must(err)
	start := time.Now()
	w.must(cmd.Start())
	var announced struct{ Error string }
	err = json.NewDecoder(out).Decode(&announced)
	took := time.Since(start)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if err = errors.Join(err, cmd.Wait()); err != nil {
		err = fmt.Errorf("%w: %s", err, announced.Error)
	}
	return took, err
}

// methods has the public API by name.
func methods() map[string]protoreflect.MethodDescriptor {
	all := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			if name := service.Name(); file.Package() == "shipyard.registry.v1" && name != "RecordService" &&
				name != "BlobService" || name == "ChatService" || name == "ToolService" {
				for j := range service.Methods().Len() {
					all[string(service.Methods().Get(j).Name())] = service.Methods().Get(j)
				}
			}
		}
		return true
	})
	return all
}

var public = methods()

func (w *world) message(of protoreflect.MessageDescriptor) proto.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(of.FullName())
	w.must(err)
	return kind.New().Interface()
}

// rpc sends one message, and reads every answer. One that lists problems is an error.
func (w *world) rpc(name, body string) (responses []proto.Message, err error) {
	method := public[name]
	request := w.message(method.Input())
	w.must(protojson.Unmarshal([]byte(body), request))
	ctx := metadata.AppendToOutgoingContext(w.Context(), "authorization", "Bearer "+w.token)
	stream, err := w.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		fmt.Sprintf("/%s/%s", method.Parent().FullName(), name), grpc.WaitForReady(true))
	w.must(err)
	for err = errors.Join(stream.SendMsg(request), stream.CloseSend()); err == nil; {
		response := w.message(method.Output())
		if err = stream.RecvMsg(response); err == nil {
			responses = append(responses, response)
		}
		if problems := method.Output().Fields().ByName("problems"); problems != nil && response.ProtoReflect().Has(problems) {
			err = fmt.Errorf("%.500v", response)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return responses, err
}

// field makes a call, and returns the first text of that name in its answers.
func (w *world) field(name, body, field string) string {
	responses, err := w.rpc(name, body)
	w.must(err)
	for _, response := range responses {
		text, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(response)
		if _, after, found := strings.Cut(string(text), `"`+field+`":`); found {
			return strings.Split(after, `"`)[1]
		}
	}
	w.Fatalf("%s gave no %s: %v", name, field, responses)
	return ""
}
