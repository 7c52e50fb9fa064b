package mysql

import (
	"fmt"
	"path/filepath"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

const (
	defaultChunkRows = 100_000
	maxChunkRows     = 100_000_000
	defaultReaders   = 4
	maxReaders       = 64
)

// Config is the `source` section of a pipeline.
type Config struct {
	// URL is mysql://user:password@host:port, with the options tls and tls_ca.
	URL string `yaml:"mysql" json:"mysql,omitempty"`
	// BinlogFiles are globs of archived binlog files, read instead of a server.
	BinlogFiles []string `yaml:"binlog_files" json:"binlog_files,omitempty"`
	// Tables are database.table patterns, in which * and ? are wildcards.
	Tables []string `yaml:"tables" json:"tables,omitempty"`
	// ChunkRows is the rows in one snapshot query; 0 means 100,000. Larger
	// chunks make fewer files and hold a read view open for longer.
	ChunkRows int `yaml:"chunk_rows" json:"chunk_rows,omitempty"`
	// Readers is how many chunks are read at once; 0 means 4. Each costs up to
	// two connections and about 60 MiB.
	Readers int `yaml:"snapshot_readers" json:"snapshot_readers,omitempty"`
}

// Validate reports the first thing wrong with the section, without using the network.
func (c Config) Validate() error {
	switch {
	case c.URL == "" && len(c.BinlogFiles) == 0:
		return invalid("the source names no server", "add `mysql: mysql://user:${MYSQL_PASSWORD}@host:3306`, or `binlog_files` for archived binlogs")
	case c.URL != "" && len(c.BinlogFiles) > 0:
		return invalid("the source has both `mysql` and `binlog_files`", "keep one of them")
	case len(c.Tables) == 0:
		return invalid("the source names no tables", "add a list such as `tables: [\"shop.*\"]`")
	case c.ChunkRows < 0 || c.ChunkRows > maxChunkRows:
		return invalid(fmt.Sprintf("chunk_rows is %d", c.ChunkRows), fmt.Sprintf("choose from 1 to %d", maxChunkRows))
	case c.Readers < 0 || c.Readers > maxReaders:
		return invalid(fmt.Sprintf("snapshot_readers is %d", c.Readers), fmt.Sprintf("choose from 1 to %d", maxReaders))
	}
	if _, err := pattern.Compile(c.Tables); err != nil {
		return err
	}
	for _, glob := range c.BinlogFiles {
		if _, err := filepath.Match(glob, ""); err != nil {
			return invalid(fmt.Sprintf("binlog_files has the malformed pattern %q", glob), "close its brackets")
		}
	}
	if c.URL == "" {
		return nil
	}
	_, err := server.ParseURL(c.URL)
	return err
}

func invalid(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}
