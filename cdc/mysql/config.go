package mysql

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

const (
	defaultChunkRows       = 100_000
	maxChunkRows           = 100_000_000
	defaultReaders         = 4
	maxReaders             = 64
	defaultReviewAboveRows = 100_000_000
)

// Config is the `source` section of a pipeline.
type Config struct {
	// URL is mysql://user:password@host:port, with the options tls and tls_ca.
	URL string `yaml:"mysql" json:"mysql,omitempty"`
	// PasswordFile holds the password instead of URL, and is read at each login.
	PasswordFile string `yaml:"password_file" json:"password_file,omitempty"`
	// Failover lists, as host:port, other servers with the same transactions and login.
	Failover []string `yaml:"failover" json:"failover,omitempty"`
	// Servers are followed together, instead of URL.
	Servers []Server `yaml:"servers" json:"servers,omitempty"`
	// BinlogFiles are globs of archived binlog files, read instead of a server.
	BinlogFiles []string `yaml:"binlog_files" json:"binlog_files,omitempty"`
	// Tables are database.table patterns, in which * and ? are wildcards.
	Tables []string `yaml:"tables" json:"tables,omitempty"`
	// ExcludeTables are patterns of the tables among those to leave out.
	ExcludeTables []string `yaml:"exclude_tables" json:"exclude_tables,omitempty"`
	// ChunkRows is the rows in one snapshot query; 0 means 100,000. Larger
	// chunks make fewer files and hold a read view open for longer.
	ChunkRows int `yaml:"chunk_rows" json:"chunk_rows,omitempty"`
	// Readers is how many chunks are read at once; 0 means 4. Each costs up to
	// two connections and about 60 MiB.
	Readers int    `yaml:"snapshot_readers" json:"snapshot_readers,omitempty"`
	Reread  Reread `yaml:"reread" json:"reread,omitzero"`
	// StartGTID has a new pipeline begin after this set, with no snapshot.
	StartGTID string `yaml:"start_gtid" json:"start_gtid,omitempty"`
	// AbandonPosition gives up the pipeline's position if it is this one, and has every table read again.
	AbandonPosition string `yaml:"abandon_position" json:"abandon_position,omitempty"`

	// server is its name, if it stands for one of several.
	server string
	only   []cdc.TableName
}

// Reread limits what reading tables costs the database.
type Reread struct {
	// RowsPerSecond is for all tables together. 0 means no limit on a table's
	// first read, and 200,000 on later ones.
	RowsPerSecond int `yaml:"rows_per_second" json:"rows_per_second,omitempty"`
	// Replica, as host:port, is read in place of the source wherever a table has a key.
	Replica string `yaml:"replica" json:"replica,omitempty"`
	// MaxReplicaLag stops the reading while the server that is read lags more; 0 means never.
	MaxReplicaLag time.Duration `yaml:"max_replica_lag" json:"max_replica_lag,omitempty"`
	// ReviewAboveRows is the size above which a re-read waits for approval; 0 means 100 million.
	ReviewAboveRows int `yaml:"review_above_rows" json:"review_above_rows,omitempty"`
}

// Budget returns ReviewAboveRows, or its default.
func (r Reread) Budget() int64 { return int64(cmp.Or(r.ReviewAboveRows, defaultReviewAboveRows)) }

// Validate reports the first thing wrong with the section, without using the network.
func (c Config) Validate() error {
	switch {
	case len(c.Servers) > 0:
		return c.validateServers()
	case c.URL == "" && len(c.BinlogFiles) == 0:
		return invalid("the source names no server", "add `mysql: mysql://user:${MYSQL_PASSWORD}@host:3306`, or `binlog_files` for archived binlogs")
	case c.URL != "" && len(c.BinlogFiles) > 0:
		return invalid("the source has both `mysql` and `binlog_files`", "keep one of them")
	case c.URL == "" && (len(c.Failover) > 0 || c.PasswordFile+c.StartGTID+c.AbandonPosition != "" || c.Reread != Reread{}):
		return invalid("`binlog_files` takes none of failover, password_file, reread, start_gtid and abandon_position", "remove them")
	case len(c.Tables) == 0:
		return invalid("the source names no tables", "add a list such as `tables: [\"shop.*\"]`")
	case c.ChunkRows < 0 || c.ChunkRows > maxChunkRows:
		return invalid(fmt.Sprintf("chunk_rows is %d", c.ChunkRows), fmt.Sprintf("choose from 1 to %d", maxChunkRows))
	case c.Readers < 0 || c.Readers > maxReaders:
		return invalid(fmt.Sprintf("snapshot_readers is %d", c.Readers), fmt.Sprintf("choose from 1 to %d", maxReaders))
	case c.Reread.RowsPerSecond < 0 || c.Reread.ReviewAboveRows < 0 || c.Reread.MaxReplicaLag < 0:
		return invalid("a limit under reread is negative", "make it positive, or remove it")
	}
	if _, err := c.selection(); err != nil {
		return err
	}
	if _, err := gtid.Parse(c.StartGTID); err != nil {
		return invalid("start_gtid cannot be read: "+err.Error(), "copy it from the tool that Weir takes over from")
	}
	for _, glob := range c.BinlogFiles {
		if _, err := filepath.Match(glob, ""); err != nil {
			return invalid(fmt.Sprintf("binlog_files has the malformed pattern %q", glob), "close its brackets")
		}
	}
	if c.URL == "" {
		return nil
	}
	_, _, err := c.addresses()
	return err
}

// addresses returns the servers to follow in order of preference, and the replica to read, if any.
func (c Config) addresses() (servers []server.Address, replica *server.Address, err error) {
	first, err := server.ParseURL(c.URL)
	if err != nil {
		return nil, nil, err
	}
	if c.PasswordFile != "" {
		first = first.WithPasswordFile(c.PasswordFile)
	}
	servers = []server.Address{first}
	for i, host := range c.Failover {
		other, err := first.At(host)
		if err != nil {
			return nil, nil, invalid(fmt.Sprintf("entry %d of failover %v", i+1, err), "write it as db2:3306; the login is that of `mysql`")
		}
		servers = append(servers, other)
	}
	if c.Reread.Replica == "" {
		return servers, nil, nil
	}
	other, err := first.At(c.Reread.Replica)
	if err != nil {
		return nil, nil, invalid("reread.replica "+err.Error(), "write it as db2:3306; the login is that of `mysql`")
	}
	return servers, &other, nil
}

// selection is the tables that a source follows.
type selection struct {
	included, excluded pattern.Set
	config             Config
}

func (c Config) selection() (s selection, err error) {
	s.config = c
	if s.included, err = pattern.Compile(c.Tables); err == nil {
		s.excluded, err = pattern.Compile(c.ExcludeTables)
	}
	return s, err
}

func (s selection) matches(table cdc.TableName) bool {
	return s.included.Match(table) && !s.excluded.Match(table) &&
		(s.config.only == nil || slices.Contains(s.config.only, s.config.qualify(table)))
}

func (s selection) filter(tables []cdc.TableName) []cdc.TableName {
	return slices.DeleteFunc(tables, func(table cdc.TableName) bool { return !s.matches(table) })
}

func invalid(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}
