package store

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/lake/internal/bucket"
)

// Credentials are renewed when half their life is over, so that a long upload does not outlast them.
const renewalShare = 2

// buckets finds the client for a location, and opens each one when it is first needed.
type buckets struct {
	properties bucket.Properties

	mu  sync.Mutex
	own map[string]*bucket.Bucket
	// grants is by folder, and folders by owner.
	grants  map[string]*grant
	folders map[string]string
}

// grant is a catalog's credentials for one folder.
type grant struct {
	vend func() (bucket.Properties, error)

	mu     sync.Mutex
	vended bool
	// bucket is nil if the catalog has nothing to give.
	bucket           *bucket.Bucket
	renewAt, expires time.Time
}

func newBuckets(properties bucket.Properties) *buckets {
	return &buckets{properties: properties, own: map[string]*bucket.Bucket{}, grants: map[string]*grant{}, folders: map[string]string{}}
}

// Delegate has the files below a folder reached with the properties that vend returns. It
// is called when they are first needed, before they expire, and after they were refused.
// An owner has one folder at a time. What it had for that is kept, unless anew is set.
func (s *Store) Delegate(owner, folder string, anew bool, vend func() (bucket.Properties, error)) {
	b, folder := s.buckets, strings.TrimRight(Path(folder), "/")
	b.mu.Lock()
	defer b.mu.Unlock()
	if previous := b.folders[owner]; Remote(folder) && (anew || previous != folder || b.grants[folder] == nil) {
		delete(b.grants, previous)
		b.folders[owner], b.grants[folder] = folder, &grant{vend: vend}
	}
}

func (b *buckets) use(location string, do func(b *bucket.Bucket, key string) error) error {
	client, granted, err := b.find(location)
	if err != nil {
		return err
	}
	_, key := bucket.Split(location)
	if err = do(client, key); granted != nil && errors.Is(err, bucket.ErrDenied) {
		granted.mu.Lock()
		defer granted.mu.Unlock()
		granted.vended = false
	}
	return err
}

// together reports whether one client reaches both locations.
func (b *buckets) together(one, other string) bool {
	first, _, _ := b.find(one) // An error comes again when the location is used.
	second, _, _ := b.find(other)
	return first != nil && first == second
}

func (b *buckets) find(location string) (client *bucket.Bucket, granted *grant, err error) {
	location = Path(location)
	root, _ := bucket.Split(location)
	b.mu.Lock()
	for folder := location; granted == nil && len(folder) >= len(root); folder = folder[:strings.LastIndexByte(folder, '/')] {
		granted = b.grants[folder]
	}
	b.mu.Unlock()
	if granted != nil {
		if client, err = granted.current(root, b.properties); client != nil || err != nil {
			return client, granted, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.own[root] == nil {
		b.own[root], err = bucket.Open(root, b.properties)
	}
	return b.own[root], granted, err
}

func (g *grant) current(root string, own bucket.Properties) (*bucket.Bucket, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if g.vended && (g.expires.IsZero() || now.Before(g.renewAt)) {
		return g.bucket, nil
	}
	vended, err := g.vend()
	if err != nil {
		if g.vended && now.Before(g.expires) {
			return g.bucket, nil
		}
		return nil, err
	}
	properties, expires := bucket.Merge(own, vended)
	var client *bucket.Bucket
	if properties != nil {
		if client, err = bucket.Open(root, properties); err != nil {
			return nil, err
		}
	}
	g.vended, g.bucket, g.expires, g.renewAt = true, client, expires, now.Add(expires.Sub(now)/renewalShare)
	return client, nil
}
