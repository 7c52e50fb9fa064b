package mysql

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/merge"
)

const maxServers = 64

var serverName = regexp.MustCompile(`^[a-z0-9]{1,32}$`)

// Server is one of several that a source follows. Its fields are as in [Config].
type Server struct {
	// Name and an underscore go before the names of its databases.
	Name            string   `yaml:"name" json:"name"`
	URL             string   `yaml:"mysql" json:"mysql"`
	PasswordFile    string   `yaml:"password_file" json:"password_file,omitempty"`
	Failover        []string `yaml:"failover" json:"failover,omitempty"`
	Replica         string   `yaml:"replica" json:"replica,omitempty"`
	StartGTID       string   `yaml:"start_gtid" json:"start_gtid,omitempty"`
	AbandonPosition string   `yaml:"abandon_position" json:"abandon_position,omitempty"`
}

// Live reports whether the source follows servers, and not files.
func (c Config) Live() bool { return len(c.BinlogFiles) == 0 }

// Only returns a source that follows no tables but these, which are named as it delivers them.
func (c Config) Only(tables []cdc.TableName) Config {
	c.only = append([]cdc.TableName{}, tables...)
	return c
}

// each returns a source for each server, which is c itself unless it has several.
func (c Config) each() []Config {
	if len(c.Servers) == 0 {
		return []Config{c}
	}
	configs := make([]Config, len(c.Servers))
	for i, s := range c.Servers {
		own := c
		own.Servers, own.server, own.URL, own.PasswordFile, own.Failover = nil, s.Name, s.URL, s.PasswordFile, s.Failover
		own.Reread.Replica, own.StartGTID, own.AbandonPosition = s.Replica, s.StartGTID, s.AbandonPosition
		configs[i] = own
	}
	return configs
}

// qualify returns the name that a table of this server is delivered under.
func (c Config) qualify(table cdc.TableName) cdc.TableName {
	if c.server == "" {
		return table
	}
	return merge.Qualify(c.server, table)
}

func (c Config) validateServers() error {
	switch {
	case c.URL+c.PasswordFile+c.StartGTID+c.AbandonPosition+c.Reread.Replica != "" || len(c.Failover)+len(c.BinlogFiles) > 0:
		return invalid("the source has `servers`, and also keys for a single server", "move mysql, password_file, failover, replica, start_gtid and abandon_position into the entries")
	case len(c.Servers) > maxServers:
		return invalid(fmt.Sprintf("the source has %d servers", len(c.Servers)), fmt.Sprintf("give a pipeline at most %d", maxServers))
	}
	for i, own := range c.each() {
		if !serverName.MatchString(own.server) || slices.ContainsFunc(c.Servers[:i], func(s Server) bool { return s.Name == own.server }) {
			return invalid(fmt.Sprintf("entry %d of servers has no usable name", i+1), "give each its own, of up to 32 lower-case letters and digits")
		}
		if problem, ok := errors.AsType[*cdc.Problem](own.Validate()); ok {
			return invalid(fmt.Sprintf("server %s: %s", own.server, problem.Cause), problem.Remedy)
		}
	}
	return nil
}
