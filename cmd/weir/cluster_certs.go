package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const certsHelp = `Make a certificate authority, and a folder with a certificate for each node.

A folder that has an authority keeps it, so the same command adds nodes later. Nothing is
overwritten. Copy each node's folder to that node, and name it in cluster.certs. Clients need only
ca.pem. Keep ca-key.pem off the nodes: whoever has it can make one.`

const maxCertificateDays = 3650

func (a *app) clusterCertsCommand() *cobra.Command {
	var request coordinator.CertificateRequest
	var days int
	command := &cobra.Command{
		Use: "certs NODE...", Short: "Make the certificates by which nodes know each other", Long: certsHelp,
		Example: "  weir cluster certs a b c\n  weir cluster certs d --host weir.example.com",
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return usageError{errors.New("the nodes' names are missing")}
			case days < 1 || days > maxCertificateDays:
				return usageError{errors.New("--days must be from 1 to 3650")}
			}
			request.Nodes, request.Lifetime = args, time.Duration(days)*24*time.Hour
			made, err := coordinator.MakeCertificates(request)
			if err != nil {
				return err
			}
			return a.print(made, formatCertificates(made))
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.Folder, "dir", "certs", "the `folder` of the authority, and of the nodes' folders")
	flags.StringSliceVar(&request.Hosts, "host", nil, "further `names` or addresses by which clients other than weir call the API")
	flags.IntVar(&days, "days", 825, "the `number` of days for which the nodes' certificates are valid")
	return command
}

func formatCertificates(made coordinator.Certificates) string {
	var text report
	if made.NewCA {
		text.line("Made the authority %s. Keep %s off the nodes; it is needed only to add one.", made.CA, made.CAKey)
	}
	for _, folder := range made.Folders {
		text.line("Made %s, valid until %s.", folder, made.Expires.Format(time.DateOnly))
	}
	text.line("Copy each folder to its node, and name it in cluster.certs.")
	return text.String()
}
