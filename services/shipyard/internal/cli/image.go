package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func (a *app) imageCommand() *cobra.Command {
	var flags gateFlags
	var out string
	request := &registryv1.BuildImageRequest{}
	cmd := &cobra.Command{
		Use:   "image NAME (--out FILE | --push)",
		Short: "Gate a server and build its image, with no Docker",
		RunE: func(cmd *cobra.Command, args []string) error {
			if info, err := os.Stat(out); (out != "") == request.GetPush() {
				return errors.New("give one of --out FILE and --push")
			} else if err == nil && !info.Mode().IsRegular() {
				return errors.New("--out must name a file")
			}
			build := func(ctx context.Context, api apiclient.API, gateID string) error {
				request.GateId = gateID
				if err := a.addCode(ctx, api, request); err != nil {
					return err
				}
				return a.buildImage(ctx, api, request, out)
			}
			if request.GetRuntime() && len(args) == 0 {
				return a.withEither(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error { return build(ctx, api, "") })
			}
			if request.GetRuntime() || len(args) != 1 || args[0] == "" {
				return errors.New("image takes either the name of one server or --runtime")
			}
			return a.withPassedGate(cmd, &flags, args[0], build)
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&out, "out", "", "write an archive for docker load to `FILE`")
	cmd.Flags().BoolVar(&request.Push, "push", false, "push to the registry in the image's name")
	cmd.Flags().StringVar(&request.Reference, "tag", "", "call the image `NAME:TAG` (default the server's name and version)")
	cmd.Flags().BoolVar(&request.Runtime, "runtime", false, "build the base that an exported Dockerfile starts from")
	return cmd
}

func (a *app) buildImage(ctx context.Context, api apiclient.API, request *registryv1.BuildImageRequest, out string) error {
	a.err.Status("Building the image")
	stream, err := api.BuildImage(ctx, request)
	var first *registryv1.BuildImageResponse
	if err == nil {
		first, err = stream.Recv()
	}
	if err == nil && out != "" {
		err = saveImage(stream, out)
	}
	if a.err.Status(""); err != nil {
		return err
	}
	return a.showImage(first.GetImage(), out)
}

// saveImage replaces the file only with a whole archive.
func saveImage(stream registryv1.ShipService_BuildImageClient, out string) error {
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(out, renameio.WithTempDir(filepath.Dir(out)), renameio.WithStaticPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	for err == nil {
		var message *registryv1.BuildImageResponse
		if message, err = stream.Recv(); err == nil {
			_, err = file.Write(message.GetChunk())
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func (a *app) showImage(image *bundlerv1.Image, out string) error {
	return a.print(image, func() {
		if a.out.Line("%s for linux/%s is %s", image.GetReference(), image.GetArchitecture(), image.GetDigest()); out == "" {
			a.out.Line("Pushed it.")
		} else {
			a.out.Line("Wrote it to %s, for docker load --input.", out)
		}
	})
}
