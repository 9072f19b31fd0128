package source

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// Failure is a fault in the user's files.
type Failure struct {
	Path string
	// Line is 0 if the fault is not in one line.
	Line    int
	Message string
}

func (f *Failure) Error() string {
	if f.Line == 0 {
		return f.Path + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d: %s", f.Path, f.Line, f.Message)
}

// Failf returns a Failure that InFile has yet to give a path.
func Failf(line int, format string, args ...any) error {
	return &Failure{Line: line, Message: fmt.Sprintf(format, args...)}
}

// FromServer turns an error that a statement brought on itself into a Failure, and returns others as they are.
func FromServer(line int, err error) error {
	fault := pgtext.QueryFault(err)
	if fault == nil {
		return err
	}
	message := fault.Message
	for _, more := range []string{fault.Detail, fault.Hint} {
		if more != "" {
			message += " (" + more + ")"
		}
	}
	return &Failure{Line: line, Message: message}
}

// InFile says which file an error came from.
func InFile(path string, err error) error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		return fmt.Errorf("load %s: %w", path, err)
	}
	if failure.Path == "" {
		failure.Path = path
	}
	return failure
}

var copyContext = lazy.Regexp(`(?m)^COPY .*?, line (\d+)(?:, column (.*?): )?`)

// CopyPosition returns the row, from 1, and the column at which a COPY failed, as far as the server said.
func CopyPosition(err error) (row int, column string) {
	if fault := pgtext.QueryFault(err); fault != nil {
		if match := copyContext().FindStringSubmatch(fault.Where); match != nil {
			row, _ = strconv.Atoi(match[1])
			column = match[2]
		}
	}
	return row, column
}
