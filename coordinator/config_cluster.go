package coordinator

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/certs"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const (
	defaultFailoverAfter = 4 * time.Second
	voterRole            = "voter"
	workerRole           = "worker"
)

var (
	nodeName = regexp.MustCompile(`^[A-Za-z0-9\[][A-Za-z0-9._:\[\]-]{0,299}$`)
	hostName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,253}$`)
)

// ClusterConfig is the file's `cluster` section. Without one, a node is a cluster of one.
type ClusterConfig struct {
	// Name tells clusters on one lake apart. The default is weir.
	Name string `yaml:"name"`
	// Node is this node's name. The default is Advertise.
	Node string `yaml:"node"`
	// Listen is the port for the other nodes, and Advertise is where they reach it, by default the same.
	Listen    string `yaml:"listen"`
	Advertise string `yaml:"advertise"`
	// Peers are the voters' advertised addresses, and DNS is a name and port that resolves to them.
	Peers []string `yaml:"peers"`
	DNS   string   `yaml:"dns"`
	// Voters is 1, 3 or 5. The default is 3, or 5 with at least five Peers.
	Voters int `yaml:"voters"`
	// Role is voter, the default, or worker. A voter for which there is no place works, and takes the next.
	Role string `yaml:"role"`
	// Certs is this node's folder from `weir cluster certs`.
	Certs string `yaml:"certs"`
	// FailoverAfter is how long a node may be silent before others take its tasks. The default is 4s.
	// A shorter one has a busy node taken for dead sooner, which repeats work and loses nothing.
	FailoverAfter time.Duration `yaml:"failover_after"`
}

func (c *Config) clustered() bool { return c.Cluster.Listen != "" }

func (l loader) settleCluster(config *Config, file strictyaml.Value) (err error) {
	c, written := &config.Cluster, file.Field("cluster")
	if written.Written == nil {
		return nil
	}
	if c.Listen == "" {
		return written.Refuse("cluster.listen is missing", `add the port for the other nodes, such as "listen: 0.0.0.0:7421"`)
	}
	if c.Voters == 0 && len(c.Peers) >= 5 {
		c.Voters = 5
	}
	c.Name, c.Advertise, c.Role = cmp.Or(c.Name, "weir"), cmp.Or(c.Advertise, c.Listen), cmp.Or(c.Role, voterRole)
	c.Node, c.Voters, c.FailoverAfter = cmp.Or(c.Node, c.Advertise), cmp.Or(c.Voters, 3), cmp.Or(c.FailoverAfter, defaultFailoverAfter)
	if c.Certs != "" {
		if c.Certs, err = absolutePath(l.folder, c.Certs); err != nil {
			return refuse(written.Field("certs"), err)
		}
	}
	if err := c.checkAddresses(written); err != nil {
		return err
	}
	switch {
	case !pipelineName.MatchString(c.Name):
		return written.Field("name").Refuse("this cannot be a cluster's name", nameRule)
	case !nodeName.MatchString(c.Node):
		return written.Field("node").Refuse("this cannot be a node's name", "use letters, digits, dots, - and _")
	case !slices.Contains([]int{1, 3, 5}, c.Voters):
		return written.Field("voters").Refuse(fmt.Sprintf("a cluster cannot have %d voters", c.Voters), "choose 3 to survive the loss of one, or 5 for two")
	case c.Role != voterRole && c.Role != workerRole:
		return written.Field("role").Refuse(fmt.Sprintf("there is no role %q", c.Role), "choose voter or worker")
	case c.FailoverAfter < time.Second || c.FailoverAfter > 10*time.Minute:
		return written.Field("failover_after").Refuse("failover_after is not between 1s and 10m", "leave it out for 4s")
	case c.Listen == config.Listen:
		return written.Field("listen").Refuse("cluster.listen is also the API's address", "give each its own port, such as 7420 and 7421")
	case c.onOneMachine():
		return nil
	case c.Certs == "":
		return written.Refuse("nodes on several machines need certificates", "make them with `weir cluster certs`, and name this node's folder in cluster.certs")
	case config.Lake.Catalog.Embedded():
		return file.Field("lake").Refuse("nodes on several machines cannot share a SQLite catalog", "set lake.catalog to a PostgreSQL, MySQL, REST or Glue one")
	case config.Lake.Local():
		return file.Field("lake").Field("warehouse").Refuse("nodes on several machines cannot share a folder as their warehouse", "use a bucket, such as s3://bucket/prefix")
	}
	return nil
}

func (c ClusterConfig) checkAddresses(written strictyaml.Value) error {
	check := func(address string, at strictyaml.Value, anyHost bool) error {
		host, portText, err := net.SplitHostPort(address)
		port, _ := strconv.ParseUint(portText, 10, 64)
		ip, notIP := netip.ParseAddr(host)
		switch {
		case err != nil || port == 0 || port > 65535 || notIP != nil && host != "" && !hostName.MatchString(host):
			return at.Refuse("this is not a host and a port", "write it like weir-1:7421, without a scheme")
		case !anyHost && (host == "" || ip.IsUnspecified()):
			return at.Refuse(address+" is no address that another node could call", "name this machine in cluster.advertise, and the others in cluster.peers")
		}
		return nil
	}
	err := cmp.Or(check(c.Listen, written.Field("listen"), true), check(c.Advertise, written.Field("advertise"), false))
	for i, peer := range c.Peers {
		err = cmp.Or(err, check(peer, written.Field("peers").Item(i), false))
	}
	if c.DNS != "" {
		err = cmp.Or(err, check(c.DNS, written.Field("dns"), false))
	}
	return err
}

func (c ClusterConfig) onOneMachine() bool {
	return !slices.ContainsFunc(slices.Concat(c.Peers, []string{c.Listen, c.Advertise, cmp.Or(c.DNS, c.Listen)}), func(address string) bool {
		_, loopback, _ := api.ParseAddress(address)
		return !loopback
	})
}

func (c *Config) memberOptions(logger *slog.Logger) (options cluster.Options, err error) {
	own := c.Cluster
	options = cluster.Options{DataDir: c.DataDir, Name: "this node", Voters: 1, MayVote: true, FailoverAfter: defaultFailoverAfter, Logger: logger}
	if !c.clustered() {
		return options, nil
	}
	options.Cluster, options.Name, options.Listen, options.Advertise, options.Peers, options.DNS = own.Name, own.Node, own.Listen, own.Advertise, own.Peers, own.DNS
	options.Voters, options.MayVote, options.FailoverAfter = own.Voters, own.Role == voterRole, own.FailoverAfter
	if own.Certs != "" {
		options.ServerTLS, options.ClientTLS, err = certs.Load(own.Certs)
	}
	return options, err
}
