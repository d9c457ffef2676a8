package redisops

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// confirm asks the sentinels whether the node is the master and will stay so. During a failover the old master still takes
// writes, and they are lost. The sentinels' count of failovers becomes the node's Layout, so one shows even without INFO.
func (n *Node) confirm(ctx context.Context, f *redis.FailoverOptions) error {
	changing, epoch := n.Replica, 0
	for _, address := range f.SentinelAddrs {
		sentinel := redis.NewSentinelClient(&redis.Options{
			Addr: address, Username: f.SentinelUsername, Password: f.SentinelPassword, Dialer: f.Dialer,
			Protocol: 2, MaxRetries: -1, DialerRetries: 1, DialTimeout: time.Second, DisableIdentity: true,
		})
		master, err := sentinel.Master(ctx, f.MasterName).Result()
		_ = sentinel.Close()
		if err != nil {
			continue // a sentinel that is down has no say
		}
		known, _ := strconv.Atoi(master["config-epoch"])
		changing = changing || n.doubtedBy(master["flags"], master["runid"])
		epoch = max(epoch, known)
	}
	if changing {
		return errors.New("a failover is in progress")
	}
	n.Layout = strconv.Itoa(epoch)
	return nil
}

// doubtedBy reads what one sentinel says of its master.
func (n *Node) doubtedBy(flags, process string) bool {
	switch {
	case strings.Contains(flags, "failover_in_progress"):
		return true
	case process == "": // it has just changed masters, unless it has given up on reaching this one
		return !strings.Contains(flags, "s_down")
	}
	return n.Process != "" && process != n.Process
}
