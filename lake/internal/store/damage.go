package store

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/weir/weir/cdc"
)

// ErrDamaged says that a file is missing, or is not what was written.
var ErrDamaged = errors.New("damaged file")

// Damaged turns the absence of a file that should exist into ErrDamaged. It
// passes other errors on, since they may go away.
func Damaged(location string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return damage(Path(location)+" is missing", err)
	}
	return err
}

// Unreadable says that a file's content makes no sense, for the reason err.
func Unreadable(location string, err error) error {
	if _, disk := errors.AsType[*fs.PathError](err); disk {
		return Damaged(location, err)
	}
	return damage(fmt.Sprintf("%s is damaged (%v)", Path(location), err), err)
}

func damage(cause string, err error) error {
	return &cdc.Problem{Cause: cause, Remedy: "restore it from a backup of the warehouse", Permanent: true, Err: errors.Join(ErrDamaged, err)}
}
