# The REST route of each public method. A method that is not here has none.
type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: shipyard.registry.v1.RegistryService.MissingBlobs, post: "/v1/blobs/missing", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.UploadBlob, post: "/v1/blobs", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.PushProject, post: "/v1/projects/{project}/push", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.ListProjects, get: "/v1/projects"}
    - {selector: shipyard.registry.v1.RegistryService.GetLibrary, get: "/v1/library"}
    - {selector: shipyard.registry.v1.RegistryService.PutAgent, put: "/v1/agents/{name}", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.PullAgents, post: "/v1/projects/{project}/pull", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.Validate, post: "/v1/validate", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.StartGate, post: "/v1/gates", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.WatchGate, get: "/v1/gates/{gate_id}/events"}
    - {selector: shipyard.registry.v1.RegistryService.CancelGate, post: "/v1/gates/{gate_id}/cancel", body: "*"}
    - {selector: shipyard.registry.v1.RegistryService.GetBundle, get: "/v1/gates/{gate_id}/bundle"}

    - {selector: shipyard.registry.v1.VersionService.Deploy, post: "/v1/agents/{request.name}/deploy", body: "*"}
    - {selector: shipyard.registry.v1.VersionService.Promote, post: "/v1/agents/{name}/promote", body: "*"}
    - {selector: shipyard.registry.v1.VersionService.Rollback, post: "/v1/agents/{name}/rollback", body: "*"}
    - {selector: shipyard.registry.v1.VersionService.ListAgents, get: "/v1/agents"}
    - {selector: shipyard.registry.v1.VersionService.ListVersions, get: "/v1/agents/{name}/versions"}
    - {selector: shipyard.registry.v1.VersionService.GetVersion, get: "/v1/agents/{name}/versions/{version}"}
    - {selector: shipyard.registry.v1.VersionService.DiffVersions, get: "/v1/agents/{name}/diff"}
    - {selector: shipyard.registry.v1.VersionService.ListFailures, get: "/v1/failures"}
    - {selector: shipyard.registry.v1.VersionService.SetFailuresAside, post: "/v1/failures/set-aside", body: "*"}
    - {selector: shipyard.registry.v1.VersionService.ListSamples, get: "/v1/agents/{name}/samples"}
    - {selector: shipyard.registry.v1.VersionService.ResetSandbox, post: "/v1/sandbox/reset", body: "*"}

    - {selector: shipyard.registry.v1.ShipService.PutServer, put: "/v1/servers/{name}", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.DraftTool, put: "/v1/tools/{name}/draft", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.TestTool, post: "/v1/tools/{name}/test", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.PublishTool, post: "/v1/tools/{name}/publish", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.BuildImage, post: "/v1/images", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.RunServer, post: "/v1/gates/{gate_id}/run", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.ListServers, get: "/v1/servers"}
    - {selector: shipyard.registry.v1.ShipService.GetLogs, get: "/v1/servers/{name}/logs"}
    - {selector: shipyard.registry.v1.ShipService.StopServer, post: "/v1/servers/{name}/stop", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.StartServer, post: "/v1/servers/{name}/start", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.DeleteServer, post: "/v1/servers/{name}/delete", body: "*"}
    - {selector: shipyard.registry.v1.ShipService.ListTargets, get: "/v1/targets"}

    - {selector: shipyard.registry.v1.DocumentService.ListDocuments, get: "/v1/knowledge"}
    - {selector: shipyard.registry.v1.DocumentService.AddDocuments, post: "/v1/knowledge/add", body: "*"}
    - {selector: shipyard.registry.v1.DocumentService.RemoveDocument, post: "/v1/knowledge/remove", body: "*"}
    - {selector: shipyard.registry.v1.DocumentService.IndexDocuments, post: "/v1/knowledge/index", body: "*"}
    - {selector: shipyard.registry.v1.DocumentService.SearchDocuments, post: "/v1/knowledge/search", body: "*"}
    - {selector: shipyard.registry.v1.DocumentService.SuggestSearchTools, get: "/v1/knowledge/suggestions"}

    - {selector: shipyard.registry.v1.DraftService.GenerateScenarios, post: "/v1/scenarios/generate", body: "*"}
    - {selector: shipyard.registry.v1.DraftService.DraftFromRun, post: "/v1/runs/{run_id}/to-scenario", body: "*"}

    - {selector: shipyard.registry.v1.WorkbenchService.GetAgentFile, get: "/v1/agents/{name}/file"}
    - {selector: shipyard.registry.v1.WorkbenchService.PutAgentFile, put: "/v1/agents/{name}/file", body: "*"}
    - {selector: shipyard.registry.v1.WorkbenchService.DiscardAgentEdits, post: "/v1/agents/{name}/discard", body: "*"}
    - {selector: shipyard.registry.v1.WorkbenchService.CheckAgent, post: "/v1/agents/{name}/check", body: "*"}
    - {selector: shipyard.registry.v1.WorkbenchService.GetAgentCheck, get: "/v1/agents/{name}/check"}
    - {selector: shipyard.registry.v1.WorkbenchService.Explore, post: "/v1/agents/{name}/explore", body: "*"}
    - {selector: shipyard.registry.v1.WorkbenchService.TryTool, post: "/v1/tools/{name}/try", body: "*"}

    - {selector: shipyard.registry.v1.InsightService.GetActivity, get: "/v1/activity"}
    - {selector: shipyard.registry.v1.InsightService.ListGates, get: "/v1/gates"}
    - {selector: shipyard.registry.v1.InsightService.GetBoard, get: "/v1/gates/{gate_id}"}
    - {selector: shipyard.registry.v1.InsightService.GetScenarioResult, get: "/v1/gates/{gate_id}/scenarios/{position}"}

    - {selector: shipyard.registry.v1.SessionService.CreateSignInCode, post: "/v1/sessions/code", body: "*"}
    - {selector: shipyard.registry.v1.SessionService.OpenSession, post: "/v1/sessions", body: "*"}
    - {selector: shipyard.registry.v1.SessionService.CloseSession, post: "/v1/sessions/close", body: "*"}

    - {selector: shipyard.runner.v1.ChatService.Chat, post: "/v1/agents/{agent}/chat", body: "*"}
    - {selector: shipyard.runner.v1.ToolService.ListTools, get: "/v1/agents/{name}/tools"}
    - {selector: shipyard.runner.v1.ToolService.CallTool, post: "/v1/agents/{name}/call", body: "*"}

    - {selector: shipyard.registry.v1.RunService.OpenExternalRun, post: "/v1/agents/{agent}/runs", body: "*"}
    - {selector: shipyard.registry.v1.RunService.ListRuns, get: "/v1/runs"}
    - {selector: shipyard.registry.v1.RunService.GetRun, get: "/v1/runs/{run_id}"}
    - {selector: shipyard.registry.v1.RunService.UndoRuns, post: "/v1/runs/undo", body: "*"}
    - {selector: shipyard.registry.v1.RunService.EraseCaller, post: "/v1/callers/erase", body: "*"}
    - {selector: shipyard.registry.v1.RunService.ListApprovals, get: "/v1/approvals"}
    - {selector: shipyard.registry.v1.RunService.GetApproval, get: "/v1/approvals/{call_id}"}
    - {selector: shipyard.registry.v1.RunService.DecideApproval, post: "/v1/approvals/{call_id}/decide", body: "*"}
    - {selector: shipyard.registry.v1.RunService.SettleCall, post: "/v1/approvals/{call_id}/settle", body: "*"}
    - {selector: shipyard.registry.v1.RunService.ConfirmCall, post: "/v1/approvals/{call_id}/confirm", body: "*"}

    - {selector: shipyard.registry.v1.AccessService.WhoAmI, get: "/v1/whoami"}
    - {selector: shipyard.registry.v1.AccessService.CreateToken, post: "/v1/tokens", body: "*"}
    - {selector: shipyard.registry.v1.AccessService.ListTokens, get: "/v1/tokens"}
    - {selector: shipyard.registry.v1.AccessService.RevokeToken, delete: "/v1/tokens/{token}"}
    - {selector: shipyard.registry.v1.AccessService.ListAudit, get: "/v1/audit"}
    - {selector: shipyard.registry.v1.AccessService.ListServices, get: "/v1/services"}
    - {selector: shipyard.registry.v1.AccessService.ListFailedDeliveries, get: "/v1/deliveries/failed"}
    - {selector: shipyard.registry.v1.AccessService.RetryDelivery, post: "/v1/deliveries/{id}/retry", body: "*"}
