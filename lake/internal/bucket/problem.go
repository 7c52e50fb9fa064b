package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// ErrDenied says that the store did not accept the credentials, which may have expired.
var ErrDenied = errors.New("access denied")

// answer is a store's refusal of a request.
type answer struct {
	status             int
	code               string
	noObject, noBucket bool
}

func (a answer) unsatisfiable() bool { return a.status == http.StatusRequestedRangeNotSatisfiable }

func (a answer) String() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", a.status, a.code))
}

// explain drops the SDK's own error, whose text may hold a signed URL. What it
// returns is an *fs.PathError too, which tells it from damage to a file's content.
func (b *Bucket) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	location, section := b.root+"/"+key, "lake."+Provider(b.root)
	problem := func(kind error, cause, remedy string) error {
		return &cdc.Problem{Cause: cause, Remedy: remedy, Err: &fs.PathError{Op: verb, Path: location, Err: kind}}
	}
	switch a := b.client.answer(err); {
	case a.noObject:
		return &fs.PathError{Op: verb, Path: location, Err: fs.ErrNotExist}
	case a.noBucket:
		return problem(fs.ErrInvalid, fmt.Sprintf("the bucket %s does not exist", b.root), "create it, or correct its name")
	case a.status == http.StatusMovedPermanently, a.code == "AuthorizationHeaderMalformed":
		return problem(fs.ErrInvalid, fmt.Sprintf("the bucket %s is in another region (%s)", b.root, a), "name its region in "+section+".region")
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden, slices.Contains([]string{"ExpiredToken", "InvalidToken"}, a.code):
		return problem(ErrDenied, fmt.Sprintf("the store does not let Weir %s %s (%s)", verb, location, a),
			"check the credentials in "+section+" or the environment, and let them read, write, list and delete there")
	case a.status >= http.StatusBadRequest:
		return problem(fs.ErrInvalid, fmt.Sprintf("the store failed to %s %s (%s)", verb, location, a), "if this lasts, check the store and the settings in "+section)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return problem(fs.ErrInvalid, fmt.Sprintf("the store took too long to %s %s", verb, location), "check the network and the store")
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	return problem(fs.ErrInvalid, fmt.Sprintf("cannot %s %s (%s)", verb, location, firstLine(err)), "check the network, and the endpoint and credentials in "+section+" or the environment")
}

func (b *Bucket) misconfigured(err error) error {
	return &cdc.Problem{
		Cause: fmt.Sprintf("cannot use %s (%s)", b.root, firstLine(err)), Remedy: "check the settings and credentials of the store, under `lake` or in the environment",
		Err: &fs.PathError{Op: "open", Path: b.root, Err: fs.ErrInvalid},
	}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
