package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
)

// readyCommand is how a container is asked from inside, where there is no curl.
func (a *app) readyCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "ready ADDR",
		Short:  "Print a server's /readyz, and fail unless it is ready",
		Hidden: true,
		Args:   named("one address"),
		RunE: func(_ *cobra.Command, args []string) error {
			response, err := (&http.Client{Transport: &http.Transport{}, Timeout: 5 * time.Second}).Get("http://" + args[0] + "/readyz")
			if err != nil {
				return &exit{exitBlocked, err}
			}
			defer response.Body.Close()
			if _, err = io.Copy(os.Stdout, response.Body); err == nil && response.StatusCode != http.StatusOK {
				err = &exit{exitBlocked, fmt.Errorf("it answers %s", response.Status)}
			}
			return err
		},
	}
}
