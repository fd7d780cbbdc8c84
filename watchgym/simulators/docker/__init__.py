"""The Docker workspace: real bash and Python in a locked-down container. The SDK is imported on use."""
