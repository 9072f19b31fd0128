package app

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// clockVariable names the file that says how many seconds the twin's clock is ahead of the real one.
const clockVariable = "SHIPYARD_CLOCK_FILE"

func (i *Instance) clockFile() string { return filepath.Join(i.temporary, "clock") }

// SetClock tells the programs the time. The sandbox shows this very file, so it is written in
// place, and always at one length so that no reader finds it empty.
func (i *Instance) SetClock(offset time.Duration) error {
	file, err := os.OpenFile(i.clockFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintf(file, "%+019.6f\n", offset.Seconds())
	return err
}
