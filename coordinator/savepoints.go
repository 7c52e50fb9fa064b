package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

var savepointName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Savepoint is one of a pipeline's.
type Savepoint struct {
	Pipeline string `json:"pipeline"`
	lineage.Savepoint
	// Tag is the Iceberg tag on each table's snapshot.
	Tag string `json:"tag"`
	// Replayable says that the journal still reaches back to it. Otherwise a restore reads the tables again.
	Replayable bool `json:"replayable"`
}

func (r *record) describe(saved lineage.Savepoint) Savepoint {
	return Savepoint{r.inFile.Name, saved, saved.Tag(), saved.First() >= r.log.Head().Kept.Journal}
}

// Savepoints returns a pipeline's, oldest first. In each of these functions the pipeline may be empty if the file has only one.
func Savepoints(ctx context.Context, config *Config, pipeline string) ([]Savepoint, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return nil, err
	}
	defer r.close()
	all := []Savepoint{}
	for _, saved := range r.register.Savepoints {
		all = append(all, r.describe(saved))
	}
	return all, nil
}

// CreateSavepoint keeps a pipeline's next checkpoint, and its tables as they are at it. It needs no node.
func CreateSavepoint(ctx context.Context, config *Config, pipeline, name string) (Savepoint, error) {
	if !savepointName.MatchString(name) || strings.HasPrefix(name, worker.AutomaticPrefix) {
		return Savepoint{}, &cdc.Problem{
			Cause:  fmt.Sprintf("%q cannot be a savepoint's name", name),
			Remedy: "use up to 63 letters, digits, dots, - and _, starting with a letter or digit, and not with " + worker.AutomaticPrefix, Permanent: true,
		}
	}
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return Savepoint{}, err
	}
	defer r.close()
	if _, err := r.order(ctx, cdc.Save, "", mailbox.Order{Savepoint: name}); err != nil {
		return Savepoint{}, err
	}
	saved, _ := r.register.Savepoint(name)
	return r.describe(saved), nil
}

// DeleteSavepoint lets what a savepoint keeps expire. It needs no node.
func DeleteSavepoint(ctx context.Context, config *Config, pipeline, name string) error {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return err
	}
	defer r.close()
	_, err = r.order(ctx, cdc.Release, "", mailbox.Order{Savepoint: name})
	return err
}

// RestoreSavepoint is [RollBack] to any savepoint, and for every table.
func RestoreSavepoint(ctx context.Context, config *Config, name string, options RollBackOptions) (Switch, error) {
	r, err := openRecord(ctx, config, options.Pipeline)
	if err != nil {
		return Switch{}, err
	}
	defer r.close()
	saved, _ := r.register.Savepoint(name)
	options.Message = cmp.Or(options.Message, "savepoint "+name+" was restored")
	return r.goBack(ctx, cdc.Restore, saved.Checkpoint, name, options)
}
