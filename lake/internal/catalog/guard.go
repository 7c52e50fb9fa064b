package catalog

import "context"

type guardKey struct{}

// WithGuard returns a context under which each commit first calls guard, and is not sent if that fails.
func WithGuard(ctx context.Context, guard func() error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

func (c *Catalog) send(ctx context.Context, commits []Commit) ([]*Table, error) {
	if guard, guarded := ctx.Value(guardKey{}).(func() error); guarded {
		if err := guard(); err != nil {
			return nil, err
		}
	}
	return c.backend.commit(ctx, commits)
}
