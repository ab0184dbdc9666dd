package nacosapi

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

const (
	maxConnections        = 20_000
	maxCallsPerConnection = 256
	maxHeaderBytes        = 64 << 10

	// A client that is silent for pingInterval, and then for pingTimeout after a ping, is gone.
	pingInterval = 10 * time.Second
	pingTimeout  = 10 * time.Second
	// gRPC's clients ping no more often than every 10 s, and Nacos' every 60 s or less often.
	minClientPing = 5 * time.Second
	// idleTimeout ends a connection that has no stream and makes no call.
	idleTimeout = time.Minute
)

func (a *api) grpcServer() *grpc.Server {
	server := grpc.NewServer(
		grpc.ForceServerCodec(payloadCodec{}),
		grpc.StatsHandler(doorman{a}),
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(pingTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout, MaxConnectionIdle: idleTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minClientPing, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Request", Methods: []grpc.MethodDesc{{MethodName: "request", Handler: serveRequest}}}, nil)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "BiRequestStream", Streams: []grpc.StreamDesc{
		{StreamName: "requestBiStream", Handler: serveStream, ServerStreams: true, ClientStreams: true},
	}}, nil)
	return server
}

// doorman gives each TCP connection a [connection], which is all that ties a
// client's requests to its stream.
type doorman struct{ api *api }

type connectionKey struct{}

func (d doorman) TagConn(ctx context.Context, info *stats.ConnTagInfo) context.Context {
	if d.api.connections.Add(1) > maxConnections {
		return ctx
	}
	return context.WithValue(ctx, connectionKey{}, d.api.newConnection(hostOf(info.RemoteAddr.String())))
}

func (d doorman) HandleConn(_ context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		d.api.connections.Add(-1)
	}
}

func (doorman) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (doorman) HandleRPC(context.Context, stats.RPCStats)                       {}

func connectionOf(ctx context.Context) (*connection, error) {
	c, admitted := ctx.Value(connectionKey{}).(*connection)
	if !admitted {
		return nil, status.Errorf(codes.ResourceExhausted, "this node already has %d connections", maxConnections)
	}
	return c, nil
}

func serveStream(_ any, stream grpc.ServerStream) error {
	c, err := connectionOf(stream.Context())
	if err != nil {
		return err
	}
	return status.Error(codes.Unavailable, c.serve(stream).Error())
}

func serveRequest(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // The order is gRPC's.
	c, err := connectionOf(ctx)
	if err != nil {
		return nil, err
	}
	var request payload
	if err := decode(&request); err != nil {
		return nil, err
	}
	return new(c.answer(ctx, request)), nil
}
