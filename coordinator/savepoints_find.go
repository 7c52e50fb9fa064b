package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir/cdc"
)

// FindSavepoint returns one of [Savepoints].
func FindSavepoint(ctx context.Context, config *Config, pipeline, name string) (Savepoint, error) {
	all, err := Savepoints(ctx, config, pipeline)
	if err != nil {
		return Savepoint{}, err
	}
	var names []string
	for _, saved := range all {
		if names = append(names, saved.Name); saved.Name == name {
			return saved, nil
		}
	}
	return Savepoint{}, &cdc.Problem{Cause: fmt.Sprintf("there is no savepoint %q", name), Remedy: nearestOr(name, names, "take one with `weir savepoint create`"), Permanent: true}
}

// nearestOr returns the remedy for a name that is not among the known ones.
func nearestOr(name string, known []string, ifNone string) string {
	if len(known) == 0 {
		return ifNone
	}
	return "the nearest is " + slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}
